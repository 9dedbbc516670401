# A diagnosis of the measured HERA, NMC and SLAC data. It needs NNPDF's FK tables, which the first run downloads.
name: measured
theory: 40000000
truth: measured
replicas: 100
flagging:  # every dataset is tested, and these are also refitted with a weight
  datasets: [HERA_NC_318GEV_EP-SIGMARED, HERA_NC_318GEV_EAVG_CHARM-SIGMARED]
  replicas: 20
datasets:
  - {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw}
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy}
  - {dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: SLAC_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_CHARM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED, variant: legacy}
