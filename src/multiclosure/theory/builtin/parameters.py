"""The Standard Model parameters of the built-in theory, which are those of NNPDF4.0. Masses and scales are in GeV."""

ALPHA_S = 0.118
ALPHA_S_SCALE = 91.2
"""The scale at which the strong coupling is ALPHA_S."""

LAMBDA_QCD = 0.25
"""A rough Λ for variables such as ln ln(Q/Λ), in which PDFs vary slowly. The running coupling does not use it."""

CHARM_MASS = 1.51
BOTTOM_MASS = 4.92
TOP_MASS = 172.5
NUCLEON_MASS = 0.938

Z_MASS = 91.1876
Z_WIDTH = 2.4952
W_MASS = 80.398
W_WIDTH = 2.085

SIN2_THETA_W = 0.23126
ALPHA_EM = 0.007496252
FERMI_CONSTANT = 1.1663787e-5
"""G_F in GeV⁻²."""

V_UD = 0.97428
V_US = 0.2253
V_CD = 0.2252
V_CS = 0.97345

PICOBARN = 3.893794e8
"""1 GeV⁻² in pb."""
