//! The kind of a failure, as both of Argo's APIs report it.

use http::StatusCode;

use crate::{Error, apps, cluster, projects, registry, sets};

/// gRPC's status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Cancelled = 1,
    Unknown,
    InvalidArgument,
    DeadlineExceeded,
    NotFound,
    AlreadyExists,
    PermissionDenied,
    ResourceExhausted,
    FailedPrecondition,
    Aborted,
    OutOfRange,
    Unimplemented,
    Internal,
    Unavailable,
    DataLoss,
    Unauthenticated,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::Coded(self, message.into())
    }

    pub fn http_status(self) -> StatusCode {
        match self {
            Self::InvalidArgument | Self::FailedPrecondition | Self::OutOfRange => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::PermissionDenied => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Cancelled => StatusCode::REQUEST_TIMEOUT,
            Self::AlreadyExists | Self::Aborted => StatusCode::CONFLICT,
            Self::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Self::Unknown | Self::Internal | Self::DataLoss => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        }
    }

    pub fn of_http_status(status: u16) -> Self {
        match status {
            401 => Self::Unauthenticated,
            403 => Self::PermissionDenied,
            404 => Self::NotFound,
            405 | 501 => Self::Unimplemented,
            408 | 504 => Self::DeadlineExceeded,
            409 => Self::Aborted,
            410 => Self::OutOfRange,
            413 | 429 => Self::ResourceExhausted,
            400..=499 => Self::InvalidArgument,
            502 | 503 => Self::Unavailable,
            _ => Self::Internal,
        }
    }
}

impl Error {
    pub fn code(&self) -> Code {
        match self {
            Self::Coded(code, _) => *code,
            Self::Cluster(error) => error.code(),
            Self::Archive(error) => error.code(),
            Self::NotFound { .. }
            | Self::NoneAtAll(_)
            | Self::Deleted(_)
            | Self::NoSuchStep { .. }
            | Self::NoSuchContainer { .. } => Code::NotFound,
            Self::OnlyLocal(_) | Self::OnlyInCluster(_) => Code::Unimplemented,
            Self::Ambiguous { .. }
            | Self::TooManyReferences(_)
            | Self::Refused(_)
            | Self::App(
                apps::Error::Invalid(_)
                | apps::Error::Spec { .. }
                | apps::Error::Unrenderable { .. }
                | apps::Error::Differs(_),
            )
            | Self::Set(sets::Error::Invalid { .. } | sets::Error::Differs(_) | sets::Error::Duplicates(_))
            | Self::Registry(registry::Error::Unfit(_) | registry::Error::Rerouted | registry::Error::Differs { .. }) => {
                Code::InvalidArgument
            }
            Self::Project(projects::Error::Unfit(_)) => Code::FailedPrecondition,
            Self::Project(_) => Code::InvalidArgument,
            Self::App(apps::Error::Window(_)) => Code::PermissionDenied,
            Self::File { .. } | Self::Store(_) | Self::Machine(_) | Self::Settings(_) | Self::Abandoned { .. } => {
                Code::Internal
            }
            _ => Code::FailedPrecondition,
        }
    }
}

impl cluster::Error {
    fn code(&self) -> Code {
        match self {
            Self::Unauthorized { .. } => Code::Unauthenticated,
            Self::Forbidden(_) => Code::PermissionDenied,
            Self::Missing(_) => Code::NotFound,
            Self::Exists(_) => Code::AlreadyExists,
            Self::Conflict(_) => Code::Aborted,
            Self::Refused { code, .. } => Code::of_http_status(*code),
            Self::BadName { .. } | Self::OtherInstance { .. } => Code::InvalidArgument,
            Self::NoDefinition { .. } => Code::Unimplemented,
            Self::Unreachable { .. } => Code::Unavailable,
            _ => Code::Internal,
        }
    }
}
