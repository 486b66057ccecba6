"""How good a model is: its scores beside a baseline, and a page that says so in plain words."""
