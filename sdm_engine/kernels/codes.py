"""The codes that predictors store and kernels read. Importing them needs no numba."""

# The kinds of GARP's rules.
ATOMIC, RANGE, NEGATED, LOGIT = KINDS = range(4)
# As in GARP, a variable's training range is cut into 254 levels.
TOP_LEVEL = 253

# The shapes of a factor, with z = (x - origin) × scale. Model files hold these numbers.
LINEAR = 0  # z
HINGE = 1  # max(z, 0)
STEP = 2  # 1 if x > origin
CLASS = 3  # 1 if x = origin
