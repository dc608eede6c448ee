//! Logins, accounts and tokens, which only a server has.

use http::Method;
use serde_json::{Value, json};

use super::{Route, Server};
use crate::{Code, Error};

/// Its answers are the API's own documents.
pub struct Accounts(pub(super) Server);

impl Accounts {
    /// Returns a token.
    pub async fn log_in(&self, username: &str, password: &str) -> Result<String, Error> {
        let login = json!({"username": username, "password": password});
        match self.issue(Route::of(&["session"]), &login).await {
            Err(Error::Cluster(error @ crate::cluster::Error::ServerLogin { .. })) => {
                Err(Code::Unauthenticated.error(error.headline()))
            }
            outcome => outcome,
        }
    }

    pub async fn log_out(&self) -> Result<(), Error> {
        Ok(self.0.delete(Route::of(&["session"])).await?)
    }

    pub async fn user(&self) -> Result<Value, Error> {
        Ok(self.0.get(Route::of(&["session", "userinfo"])).await?)
    }

    pub async fn can(&self, resource: &str, action: &str, object: &str) -> Result<bool, Error> {
        self.0.can(resource, action, object).await
    }

    pub async fn list(&self) -> Result<Vec<Value>, Error> {
        Ok(self.0.items(Route::of(&["account"])).await?)
    }

    pub async fn get(&self, name: &str) -> Result<Value, Error> {
        Ok(self.0.get(Route::of(&["account", name])).await?)
    }

    pub async fn set_password(&self, name: &str, current: &str, new: &str) -> Result<(), Error> {
        let change = json!({"name": name, "currentPassword": current, "newPassword": new});
        Ok(self.0.send(Method::PUT, Route::of(&["account", "password"]), &change).await.map(drop)?)
    }

    /// With zero seconds it never expires.
    pub async fn create_token(&self, name: &str, id: &str, seconds: i64) -> Result<String, Error> {
        self.issue(Route::of(&["account", name, "token"]), &json!({"id": id, "expiresIn": seconds})).await
    }

    pub async fn delete_token(&self, name: &str, id: &str) -> Result<(), Error> {
        Ok(self.0.delete(Route::of(&["account", name, "token", id])).await?)
    }

    pub async fn create_role_token(&self, project: &str, role: &str, id: &str, seconds: i64) -> Result<String, Error> {
        self.issue(role_tokens(project, role), &json!({"id": id, "expiresIn": seconds})).await
    }

    pub async fn delete_role_token(&self, project: &str, role: &str, issued_at: i64, id: &str) -> Result<(), Error> {
        Ok(self.0.delete(role_tokens(project, role).then(&issued_at.to_string()).with("id", id)).await?)
    }

    async fn issue(&self, route: Route, request: &Value) -> Result<String, Error> {
        let reply = self.0.send(Method::POST, route, request).await?;
        reply["token"].as_str().map(str::to_owned).ok_or_else(|| Code::Internal.error("the server gave no token"))
    }
}

impl Server {
    async fn can(&self, resource: &str, action: &str, object: &str) -> Result<bool, Error> {
        Ok(self.get(Route::of(&["account", "can-i", resource, action, object])).await?["value"] == "yes")
    }

    /// For a verb that does something elsewhere before it asks the server to store the result.
    pub(crate) async fn require_right(&self, resource: &str, action: &str, object: &str) -> Result<(), Error> {
        let refusal = || Code::PermissionDenied.error(format!("permission denied: {resource}, {action}, {object}"));
        self.can(resource, action, object).await?.then_some(()).ok_or_else(refusal)
    }
}

fn role_tokens(project: &str, role: &str) -> Route {
    Route::of(&["projects", project, "roles", role, "token"])
}
