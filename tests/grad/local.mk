# Tests of derived gradients.
