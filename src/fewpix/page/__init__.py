"""The page on which a person teaches and reviews a classifier."""
