"""What to ask about a photo. The paper gives the topics for general photos and for pets; the others are ours."""

from fewpix.errors import FewpixError

_GENERAL = ("{}", "its shape, colour, number of objects, texture, location and details")
_TOPICS = {
    "general": _GENERAL,
    "caltech-101": _GENERAL,
    "dtd": ("a {} texture", "its pattern, material, colours and regularity"),
    "eurosat": ("{}, seen from a satellite", "the land cover, colours, texture and layout"),
    "fgvc_aircraft": ("a {} aircraft", "its fuselage, wings, engines, tail and markings"),
    "food-101": ("the dish {}", "its ingredients, colours, texture and plating"),
    "imagenet": _GENERAL,
    "oxford_flowers": ("the flower {}", "its petals, centre, colours and leaves"),
    "oxford_pets": ("a pet of the breed {}", "its coat, colour, eyes, shape, ears, paws, pose and position"),
    "stanford_cars": ("a {} car", "its body, grille, lights, wheels, colour and markings"),
    "sun397": ("a scene of the kind {}", "the setting, layout, objects and lighting"),
    "ucf101": ("a person doing {}", "the pose, movement, equipment and setting"),
}
QUESTIONS = {
    name: f"This image shows {what}. Describe {topics} in one or two sentences."
    for name, (what, topics) in _TOPICS.items()
}


def find_question(question: str) -> str:
    """A preset by name, or the user's own sentence, in which `{}` stands for the class."""
    if question not in QUESTIONS and len(question.split()) < 2:
        raise FewpixError(f"No question '{question}'. Write your own sentence, or use one of {', '.join(QUESTIONS)}.")
    return QUESTIONS.get(question, question)
