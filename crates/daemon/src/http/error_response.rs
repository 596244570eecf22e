//! How any error is sent to an HTTP client.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use meshnode_error::{Class, Error};
use meshnode_operations::api;
use serde_json::{Value, json};

/// What a route gives. In one that returns this, `?` turns any error into a response.
pub(super) type RouteResult<T> = Result<T, ErrorResponse>;

/// An error as an HTTP response: the status of its class, and a body of JSON.
pub(super) struct ErrorResponse(Error);

impl<E: Into<Error>> From<E> for ErrorResponse {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl ErrorResponse {
    /// The JSON Schema of the body, which [`api::failure`] makes.
    pub fn schema() -> Value {
        let kinds = [
            Class::Invalid,
            Class::Unauthenticated,
            Class::Forbidden,
            Class::NotFound,
            Class::Refused,
            Class::Failed,
        ];
        let error = json!({
            "type": "object",
            "required": ["kind", "message", "hint"],
            "properties": {
                "kind": { "type": "string", "enum": kinds.map(Class::name) },
                "message": { "type": "string", "description": "What went wrong." },
                "hint": { "type": ["string", "null"], "description": "What a person can do next." },
            },
        });
        json!({ "type": "object", "required": ["error"], "properties": { "error": error } })
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = match error.class() {
            Class::Invalid => StatusCode::BAD_REQUEST,
            Class::Unauthenticated => StatusCode::UNAUTHORIZED,
            Class::Forbidden => StatusCode::FORBIDDEN,
            Class::NotFound => StatusCode::NOT_FOUND,
            Class::Refused => StatusCode::CONFLICT,
            Class::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(api::failure(&error))).into_response()
    }
}
