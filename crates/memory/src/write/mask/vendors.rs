//! How vendors' tokens start. Many of these prefixes are known from the rules of gitleaks
//! (<https://github.com/gitleaks/gitleaks>, MIT).

/// Tokens that start alike.
pub(super) struct Family {
    /// Their prefixes.
    pub prefixes: &'static [&'static str],
    /// The fewest characters that follow the prefix.
    pub least: usize,
    /// The characters that may follow it, besides letters, digits, `_` and `-`.
    pub punctuation: &'static str,
    /// Whether nothing else starts so. Otherwise what follows must be random, and is still uncertain.
    pub is_distinct: bool,
}

#[rustfmt::skip]
pub(super) const FAMILIES: [Family; 7] = [
    Family {
        prefixes: &[
            "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "meshnode_", "npm_", "pypi-",
            "rubygems_", "CLOJARS_", "dckr_pat_", "dckr_oat_", "sk-ant-", "sk-proj-", "sk-svcacct-",
            "sk-admin-", "sk-or-", "xai-", "gsk_", "pplx-", "nvapi-", "hf_", "api_org_", "r8_", "tvly-",
            "lsv2_pt_", "lsv2_sk_", "pcsk_", "AIza", "GOCSPX-", "dop_v1_", "doo_v1_", "dor_v1_", "sbp_",
            "sb_secret_", "ntn_", "lin_api_", "lin_oauth_", "figd_", "shpat_", "shpca_", "shppa_",
            "shpss_", "shippo_live_", "shippo_test_", "sq0atp-", "sq0csp-", "duffel_live_",
            "duffel_test_", "FLWSECK-", "FLWSECK_TEST-", "xkeysib-", "xsmtpsib-", "PMAK-", "NRAK-",
            "NRII-", "NRAA-", "HRKU-", "glsa_", "sntryu_", "sgp_", "squ_", "sqp_", "sqa_", "pul-", "pnu_",
            "rdme_", "tfp_", "fio-u-", "fo1_", "nfp_", "bkua_", "CCIPAT_", "CFPAT-", "dnkey-", "p8e-",
            "s-s4t2ud-", "s-s4t2af-", "tk-us-", "sha256~", "GR1348941", "AGE-SECRET-KEY-", "tskey-",
        ],
        least: 20,
        punctuation: "",
        is_distinct: true,
    },
    Family {
        prefixes: &[
            "sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_", "xoxa-", "xoxb-",
            "xoxc-", "xoxe-", "xoxo-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "sm_aat_", "sm_pat_", "sm_sat_",
        ],
        least: 15,
        punctuation: "",
        is_distinct: true,
    },
    Family {
        prefixes: &[
            "glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "glft-", "glffct-", "glimt-", "gloas-",
            "glsoat-", "glagent-", "hvs.", "hvb.", "hvr.", "ya29.", "SG.", "dp.pt.", "dp.st.", "dp.ct.",
            "dp.sa.", "dp.scim.", "dp.audit.", "dt0c01.", "pscale_tkn_", "pscale_pw_", "pscale_oauth_", "xoxe.", "sk.eyJ",
        ],
        least: 20,
        punctuation: ".",
        is_distinct: true,
    },
    Family {
        prefixes: &[
            "whsec_", "glc_", "sntrys_", "ops_eyJ", "eyJrIjoi", "fm1a_", "fm1r_", "fm2_", "ATATT3",
            "ATCTT3", "xoxd-", "bedrock-api-key-",
        ],
        least: 24,
        punctuation: "+/=%",
        is_distinct: true,
    },
    Family { prefixes: &["sk-", "sk_", "LTAI", "fw_", "API-", "A3-"], least: 20, punctuation: "", is_distinct: false },
    Family {
        prefixes: &[
            "key-", "secret_", "dapi", "SK", "AKCp", "cmVmd", "EZAK", "EZTK", "EAAA", "AQVN", "ico-",
            "re_", "4b1d", "APP_USR-", "RGAPI-", "zpka_", "pat-na1-", "pat-eu1-", "access-sandbox-", "access-production-", "v1.0-", "1//0",
        ],
        least: 30,
        punctuation: "",
        is_distinct: false,
    },
    Family {
        prefixes: &["ABSK", "EAAC", "EAAM", "sl.", "t1.", "pat.", "sat.", "AAAAAAAAAAAAAAAAAAAAA"],
        least: 64,
        punctuation: ".+/=%",
        is_distinct: false,
    },
];
