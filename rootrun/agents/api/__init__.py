"""The back end for model APIs, in which rootrun runs the tool loop itself."""
