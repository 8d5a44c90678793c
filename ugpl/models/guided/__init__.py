"""The guided labeler corrects a prior, which is the nearest masks as optical flow carries them."""
