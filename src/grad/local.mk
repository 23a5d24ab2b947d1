# Derives an op's gradients.
