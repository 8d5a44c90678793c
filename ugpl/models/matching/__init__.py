"""The paper's labeler matches each frame's features against those of the nearest masked frame."""
