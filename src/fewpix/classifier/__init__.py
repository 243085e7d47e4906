"""An encoder, a head and class names: fitting, predicting, evaluating, saving and loading."""
