//! The names of PAPI's presets, and the perf events that count the same.

/// The presets whose definition is that of one generic event. The last level of cache is taken to be
/// the third. A preset that sums reads and writes has no such event.
const EQUIVALENTS: &str = "PAPI_TOT_CYC=cycles PAPI_TOT_INS=instructions PAPI_REF_CYC=ref-cycles \
    PAPI_BR_INS=branches PAPI_BR_MSP=branch-misses PAPI_TLB_IM=iTLB-load-misses \
    PAPI_L1_DCR=L1-dcache-loads PAPI_L1_LDM=L1-dcache-load-misses \
    PAPI_L1_DCW=L1-dcache-stores PAPI_L1_STM=L1-dcache-store-misses \
    PAPI_L1_ICR=L1-icache-loads PAPI_L1_ICM=L1-icache-load-misses \
    PAPI_L3_DCR=LLC-loads PAPI_L3_LDM=LLC-load-misses \
    PAPI_L3_DCW=LLC-stores PAPI_L3_STM=LLC-store-misses";

/// The rest. One text costs a process no relocations, as a table of names would.
const OTHERS: &str = "\
    PAPI_BRU_IDL PAPI_BR_CN PAPI_BR_NTK PAPI_BR_PRC PAPI_BR_TKN PAPI_BR_UCN PAPI_BTAC_M \
    PAPI_CA_CLN PAPI_CA_INV PAPI_CA_ITV PAPI_CA_SHR PAPI_CA_SNP PAPI_CSR_FAL PAPI_CSR_SUC \
    PAPI_CSR_TOT PAPI_DP_OPS PAPI_FAD_INS PAPI_FDV_INS PAPI_FMA_INS PAPI_FML_INS PAPI_FNV_INS \
    PAPI_FPU_IDL PAPI_FP_INS PAPI_FP_OPS PAPI_FP_STAL PAPI_FSQ_INS PAPI_FUL_CCY PAPI_FUL_ICY \
    PAPI_FXU_IDL PAPI_HW_INT PAPI_INT_INS PAPI_L1_DCA PAPI_L1_DCH PAPI_L1_DCM PAPI_L1_ICA \
    PAPI_L1_ICH PAPI_L1_ICW PAPI_L1_TCA PAPI_L1_TCH PAPI_L1_TCM PAPI_L1_TCR PAPI_L1_TCW \
    PAPI_L2_DCA PAPI_L2_DCH PAPI_L2_DCM PAPI_L2_DCR PAPI_L2_DCW PAPI_L2_ICA PAPI_L2_ICH \
    PAPI_L2_ICM PAPI_L2_ICR PAPI_L2_ICW PAPI_L2_LDM PAPI_L2_STM PAPI_L2_TCA PAPI_L2_TCH \
    PAPI_L2_TCM PAPI_L2_TCR PAPI_L2_TCW PAPI_L3_DCA PAPI_L3_DCH PAPI_L3_DCM PAPI_L3_ICA \
    PAPI_L3_ICH PAPI_L3_ICM PAPI_L3_ICR PAPI_L3_ICW PAPI_L3_TCA PAPI_L3_TCH PAPI_L3_TCM \
    PAPI_L3_TCR PAPI_L3_TCW PAPI_LD_INS PAPI_LST_INS PAPI_LSU_IDL PAPI_MEM_RCY PAPI_MEM_SCY \
    PAPI_MEM_WCY PAPI_PRF_DM PAPI_RES_STL PAPI_SP_OPS PAPI_SR_INS PAPI_STL_CCY PAPI_STL_ICY \
    PAPI_SYC_INS PAPI_TLB_DM PAPI_TLB_SD PAPI_TLB_TL PAPI_TOT_IIS PAPI_VEC_DP PAPI_VEC_INS \
    PAPI_VEC_SP";

/// How many presets there are.
pub const COUNT: usize = 108;

/// Each preset, with perf's name for it if it has one.
pub fn presets() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let words = EQUIVALENTS.split(' ').chain(OTHERS.split(' '));
    words.map(|word| word.split_once('=').map_or((word, None), |(name, perf)| (name, Some(perf))))
}
