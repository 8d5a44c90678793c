"""This package says what is checked: the cases, their inputs, and the faults to plant."""
