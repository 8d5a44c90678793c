"""Video salient object detection from few masks. This package needs no deep learning framework."""
