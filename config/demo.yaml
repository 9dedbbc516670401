# The DIS study of arXiv:2503.17447 (Sect. 3.2 and 4) with few fits and replicas. Each is trained in full.
# Every fit is also repaired, and fitted again.
name: demo
lambdas: [1.0, 0.4, 0.0]
fits: 11
replicas: 20
repair: true
flagging:
  lambdas: [0.0]
  datasets: [HERA_NC_251GEV_EP-SIGMARED, NMC_NC_NOTFIXED_EM-F2]
  null_fits: 19
datasets:
  - {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw}
  - {dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: SLAC_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NU-SIGMARED, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NB-SIGMARED, variant: legacy_dw}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NU-SIGMARED, variant: legacy_dw, cfac: [MAS]}
  - {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_CHARM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy, role: inconsistent}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy, role: inconsistent}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy, role: inconsistent}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy, role: inconsistent}
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy, role: out}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NB-SIGMARED, variant: legacy_dw, cfac: [MAS], role: out}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy, role: out}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy, role: out}
  - {dataset: HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED, variant: legacy, role: out}
