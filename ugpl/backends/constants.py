"""Both mirrors compute with these numbers."""

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
BATCH_NORM_EPSILON = 1e-5
LAYER_NORM_EPSILON = 1e-6

MOST_AFFINITIES = 2**24  # that CFGMM works out at once for one image. `full` has 10 million.
# CFGMM divides both factors by this, and multiplies their product back. A power of two changes no
# bit of the result, and a chip that multiplies only in float16 then overflows at 1.7e7, not 65,504.
AFFINITY_SCALE = 16.0

# The loss scale of float16 halves at an overflow, and doubles after this many steps without one.
FIRST_SCALE, LARGEST_SCALE, STEADY_STEPS = 2.0**14, 2.0**24, 500
