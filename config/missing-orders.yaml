# Missing higher orders in DIS: a truth at NNLO is fitted at NLO, with a theory covariance from scale variations.
# This sets that beside a fit with no theory covariance, and one with the automatic repair in its place:
#   multiclosure scan missing-orders --vary '{theory_covariance: null},{theory_covariance.scales: 7},{theory_covariance: null, repair: true}'
# For the same one order higher, add: --set qcd.order=nnlo --set truth.qcd.order=n3lo
name: missing-orders
qcd: {order: nlo}
truth: {qcd: {order: nnlo}}
theory_covariance: {scales: 7}
lambdas: [1.0]
fits: 25
replicas: 40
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
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy, role: out}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NB-SIGMARED, variant: legacy_dw, cfac: [MAS], role: out}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy, role: out}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy, role: out}
  - {dataset: HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED, variant: legacy, role: out}
