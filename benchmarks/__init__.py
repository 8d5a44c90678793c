"""These timings are run by hand, on an idle machine. They are not tests."""
