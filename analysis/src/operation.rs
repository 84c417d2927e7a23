//! An API function, and what its recorded name says about it.

/// The library that a domain belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Api {
    Hip,
    Hsa,
    Roctx,
    Rccl,
    Mpi,
    Other,
}

impl Api {
    /// The library of a domain such as `HIP_RUNTIME_API`.
    pub fn of_domain(domain: &str) -> Self {
        match domain.split('_').next() {
            Some("HIP") => Self::Hip,
            Some("HSA") => Self::Hsa,
            Some("MARKER") => Self::Roctx,
            Some("RCCL") => Self::Rccl,
            Some("MPI") => Self::Mpi,
            _ => Self::Other,
        }
    }
}

/// What a ROCTx function does beyond being a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marker {
    Mark,
    Push,
    Pop,
    Start,
    Stop,
    NameThread,
}

/// An API function.
#[derive(Clone, Debug)]
pub struct Operation {
    /// Its position in [`Catalog::operations`](crate::Catalog::operations).
    pub index: usize,
    /// Such as `HIP_RUNTIME_API`.
    pub domain: String,
    /// Such as `hipMalloc`.
    pub name: String,
    /// The library of the domain.
    pub api: Api,
    pub(crate) marker: Option<Marker>,
}

impl Operation {
    /// `recorded` is `DOMAIN:function`.
    pub(crate) fn parse(index: usize, recorded: &[u8]) -> Self {
        let recorded = String::from_utf8_lossy(recorded);
        let (domain, name) = recorded.split_once(':').unwrap_or(("UNKNOWN", &recorded));
        let marker = match name {
            "roctxMarkA" => Some(Marker::Mark),
            "roctxRangePushA" => Some(Marker::Push),
            "roctxRangePop" => Some(Marker::Pop),
            "roctxRangeStartA" => Some(Marker::Start),
            "roctxRangeStop" => Some(Marker::Stop),
            "roctxNameOsThread" => Some(Marker::NameThread),
            _ => None,
        };
        Self {
            index,
            domain: domain.into(),
            name: name.into(),
            api: Api::of_domain(domain),
            marker,
        }
    }

    /// Whether its calls open or close a [`Range`](crate::Range).
    pub fn bounds_a_range(&self) -> bool {
        self.marker.is_some_and(|marker| marker != Marker::NameThread)
    }
}
