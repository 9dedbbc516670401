# The strong coupling from global data, whose ATLAS jets are inconsistent as in the `jets` study, and its repair.
# The fits expand the theory about 0.118, and must find the true 0.120.
name: alpha-s
measure: [alpha_s]
truth: {qcd: {alpha_s: 0.120}}
lambdas: [1.0, 0.0]
fits: 25
replicas: 40
repair: true
datasets:
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy}
  - {dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: SLAC_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NU-SIGMARED, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NB-SIGMARED, variant: legacy_dw}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NB-SIGMARED, variant: legacy_dw, cfac: [MAS]}
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_CHARM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED, variant: legacy}
  - {dataset: DYE866_Z0_800GEV_PXSEC, variant: legacy}
  - {dataset: DYE605_Z0_38P8GEV_DW_PXSEC, variant: legacy}
  - {dataset: DYE906_Z0_120GEV_DW_PDXSECRATIO, variant: legacy, cfac: [ACC]}
  - {dataset: D0_Z0_1P96TEV_ZRAP, variant: legacy}
  - {dataset: D0_WPWM_1P96TEV_ASY, variant: legacy}
  - {dataset: ATLAS_WPWM_7TEV_36PB_ETA, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_36PB_ETA, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_LOMASS_M, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_46FB_CF-Y, variant: legacy}
  - {dataset: ATLAS_Z0_8TEV_HIMASS_M-Y, variant: legacy}
  - {dataset: ATLAS_Z0_8TEV_LOWMASS_M-Y, variant: legacy}
  - {dataset: ATLAS_Z0_13TEV_TOT, variant: legacy, cfac: [NRM]}
  - {dataset: ATLAS_WPWM_13TEV_TOT, variant: legacy, cfac: [NRM]}
  - {dataset: ATLAS_WJ_8TEV_WM-PT, variant: legacy}
  - {dataset: ATLAS_Z0J_8TEV_PT-M, variant: legacy_10}
  - {dataset: ATLAS_Z0J_8TEV_PT-Y, variant: legacy_10}
  - {dataset: ATLAS_TTBAR_13TEV_TOT_X-SEC, variant: legacy}
  - {dataset: ATLAS_TTBAR_8TEV_LJ_DIF_YT-NORM, variant: legacy}
  - {dataset: ATLAS_TTBAR_8TEV_LJ_DIF_YTTBAR-NORM, variant: legacy}
  - {dataset: ATLAS_TTBAR_8TEV_2L_DIF_YTTBAR-NORM, variant: legacy}
  - {dataset: ATLAS_2JET_7TEV_R06_M12Y, variant: legacy}
  - {dataset: ATLAS_PH_13TEV_XSEC, variant: legacy, cfac: [EWK]}
  - {dataset: ATLAS_SINGLETOP_7TEV_TCHANNEL-XSEC, variant: legacy}
  - {dataset: ATLAS_SINGLETOP_13TEV_TCHANNEL-XSEC, variant: legacy}
  - {dataset: ATLAS_SINGLETOP_7TEV_T-Y-NORM, variant: legacy}
  - {dataset: ATLAS_SINGLETOP_7TEV_TBAR-Y-NORM, variant: legacy}
  - {dataset: ATLAS_SINGLETOP_8TEV_TBAR-RAP-NORM, variant: legacy}
  - {dataset: CMS_WPWM_7TEV_ELECTRON_ASY}
  - {dataset: CMS_Z0_7TEV_DIMUON_2D}
  - {dataset: CMS_WPWM_8TEV_MUON_Y, variant: legacy}
  - {dataset: CMS_Z0J_8TEV_PT-Y, variant: legacy_10, cfac: [NRM]}
  - {dataset: CMS_2JET_7TEV_M12-Y, variant: legacy}
  - {dataset: CMS_TTBAR_7TEV_TOT_X-SEC, variant: legacy}
  - {dataset: CMS_TTBAR_8TEV_TOT_X-SEC, variant: legacy}
  - {dataset: CMS_TTBAR_13TEV_TOT_X-SEC, variant: legacy}
  - {dataset: CMS_TTBAR_8TEV_LJ_DIF_YTTBAR-NORM, variant: legacy}
  - {dataset: CMS_TTBAR_13TEV_2L_DIF_YT, variant: legacy}
  - {dataset: CMS_TTBAR_13TEV_LJ_2016_DIF_YT, variant: legacy}
  - {dataset: CMS_SINGLETOP_7TEV_TCHANNEL-XSEC, variant: legacy}
  - {dataset: CMS_SINGLETOP_8TEV_TCHANNEL-XSEC, variant: legacy}
  - {dataset: CMS_SINGLETOP_13TEV_TCHANNEL-XSEC, variant: legacy}
  - {dataset: LHCB_Z0_7TEV_DIELECTRON_Y}
  - {dataset: LHCB_Z0_8TEV_DIELECTRON_Y}
  - {dataset: LHCB_WPWM_8TEV_MUON_Y, cfac: [NRM]}
  - {dataset: LHCB_Z0_8TEV_MUON_Y, cfac: [NRM]}
  - {dataset: LHCB_Z0_13TEV_DIMUON-Y}
  - {dataset: ATLAS_1JET_8TEV_R06_PTY, variant: legacy_decorrelated, role: inconsistent}
  - {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw, role: out}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NU-SIGMARED, variant: legacy_dw, cfac: [MAS], role: out}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy, role: out}
  - {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy, role: out}
  - {dataset: DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO, variant: legacy, role: out}
  - {dataset: CDF_Z0_1P96TEV_ZRAP, variant: legacy, role: out}
  - {dataset: ATLAS_Z0_7TEV_49FB_HIMASS, variant: legacy, role: out}
  - {dataset: ATLAS_WPWM_7TEV_46FB_CC-ETA, variant: legacy, role: out}
  - {dataset: ATLAS_Z0_7TEV_46FB_CC-Y, variant: legacy, role: out}
  - {dataset: ATLAS_WJ_8TEV_WP-PT, variant: legacy, role: out}
  - {dataset: ATLAS_TTBAR_7TEV_TOT_X-SEC, variant: legacy, role: out}
  - {dataset: ATLAS_TTBAR_8TEV_TOT_X-SEC, variant: legacy, role: out}
  - {dataset: ATLAS_SINGLETOP_8TEV_T-RAP-NORM, variant: legacy, role: out}
  - {dataset: CMS_WPWM_7TEV_MUON_ASY, variant: legacy, role: out}
  - {dataset: CMS_1JET_8TEV_PTY, variant: legacy, role: out}
  - {dataset: CMS_TTBAR_5TEV_TOT_X-SEC, variant: legacy, role: out}
  - {dataset: CMS_TTBAR_8TEV_2L_DIF_MTTBAR-YT-NORM, variant: legacy, role: out}
  - {dataset: LHCB_WPWM_7TEV_MUON_Y, cfac: [NRM], role: out}
  - {dataset: LHCB_Z0_7TEV_MUON_Y, cfac: [NRM], role: out}
  - {dataset: LHCB_Z0_13TEV_DIELECTRON-Y, role: out}
