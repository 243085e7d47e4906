"""Finding photos and turning them into pixels."""
