//! Reading a request's body.

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    response::{IntoResponse, Response},
};
use meshnode_operations::api::Object;

use super::{error::RequestError, error_response::ErrorResponse};

/// A whole body. Unlike axum's own extractors, it refuses in the same form as every other error.
pub(super) struct Body(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        match Bytes::from_request(request, state).await {
            Ok(bytes) => Ok(Self(bytes)),
            Err(rejection) => {
                let error = ErrorResponse::from(RequestError::UnreadableBody);
                Err((rejection.status(), error).into_response())
            }
        }
    }
}

impl Body {
    /// The JSON object that the body holds. A blank body stands for an empty object.
    pub fn object(&self) -> Result<Object, RequestError> {
        match self.0.trim_ascii() {
            [] => Ok(Object::new()),
            json => serde_json::from_slice(json).map_err(RequestError::NotAnObject),
        }
    }
}
