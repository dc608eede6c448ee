//! The Session service.

use axum::http::header::SET_COOKIE;
use serde_json::json;
use tiphys_operations::Caller;
use tiphys_operations::access::Login;

use super::wire::{Call, Reply, Service};
use crate::{ClientAddress, Cookies, Failure, Shared};

type Open = Call<Option<Caller>>;

pub(super) fn service() -> Service {
    Service::new("session.SessionService", include_str!("session.wire"))
        .public("Create(SessionCreateRequest) SessionResponse", &["POST /api/v1/session *"], create)
        .public("Delete(Empty) SessionResponse", &["DELETE /api/v1/session"], delete)
        .public("GetUserInfo(Empty) GetUserInfoResponse", &["GET /api/v1/session/userinfo"], user_info)
}

async fn create(shared: Shared, call: Open) -> Reply {
    if call.given("token").is_some() {
        return Err(Failure::invalid("a token needs no session: send it with each request"));
    }
    let token = shared.new_session(ClientAddress::of(&call.head), call.text("username"), call.text("password")).await?;
    set(&call, shared.jar().keep_token(&token)?);
    Ok(json!({"token": token}))
}

async fn delete(shared: Shared, call: Open) -> Reply {
    match &call.caller {
        Some(caller) => set(&call, shared.log_out(caller).await?),
        None => set(&call, shared.jar().drop_token()?),
    }
    Ok(json!({}))
}

async fn user_info(_: Shared, call: Open) -> Reply {
    let identity = call.caller.as_ref().map(Caller::identity).filter(|identity| identity.login != Login::Anonymous);
    let Some(identity) = identity else { return Ok(json!({})) };
    Ok(json!({"loggedIn": true, "username": identity.name, "iss": identity.issuer, "groups": identity.groups}))
}

fn set(call: &Open, Cookies(cookies): Cookies) {
    cookies.into_iter().for_each(|cookie| call.set_header(SET_COOKIE, cookie));
}
