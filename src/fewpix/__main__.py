from fewpix.cli import main

main()
