"""The paper's saliency network reads a frame in one stream, and its optical flow in another."""
