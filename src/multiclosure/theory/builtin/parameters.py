"""The Standard Model parameters of the built-in theory, which are those of NNPDF4.0. Masses are in GeV."""

ALPHA_S, ALPHA_S_SCALE = 0.118, 91.2
CHARM_MASS, BOTTOM_MASS = 1.51, 4.92
Z_MASS, W_MASS = 91.1876, 80.398
NUCLEON_MASS = 0.938
SIN2_THETA_W = 0.23126
FERMI_CONSTANT = 1.1663787e-5
ALPHA_EM = 0.007496252
V_CD, V_CS = 0.2252, 0.97345
PICOBARN = 3.893794e8
"""1 GeV⁻² in pb."""
