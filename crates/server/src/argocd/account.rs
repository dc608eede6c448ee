//! The Account service.

use serde_json::{Value, json};
use tiphys_operations::access::tokens::NewToken;
use tiphys_operations::access::{Account, Accounts};

use super::wire::{Call, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn service() -> Service {
    let can_i_paths = [
        "GET /api/v1/account/can-i/{resource}/{action}/{*subresource}",
        "GET /api/v1/account/can-i/{resource}/{action}/",
    ];
    Service::new("account.AccountService", include_str!("account.wire"))
        .unary("ListAccounts(Empty) AccountsList", &["GET /api/v1/account"], list)
        .unary("GetAccount(AccountQuery) Account", &["GET /api/v1/account/{name}"], get)
        .unary("CanI(CanIRequest) CanIResponse", &can_i_paths, can_i)
        .unary("UpdatePassword(UpdatePasswordRequest) Empty", &["PUT /api/v1/account/password *"], update_password)
        .unary(
            "CreateToken(CreateTokenRequest) CreateTokenResponse",
            &["POST /api/v1/account/{name}/token *"],
            create_token,
        )
        .unary("DeleteToken(DeleteTokenRequest) Empty", &["DELETE /api/v1/account/{name}/token/{id}"], delete_token)
}

fn accounts(shared: &Shared, call: &Call) -> Result<Accounts, Failure> {
    Ok(Accounts::new(shared.plane()?.clone(), call.caller.clone()))
}

fn shown(account: &Account) -> Value {
    let newest_first = account.tokens.iter().rev();
    let tokens: Value =
        newest_first.map(|one| json!({"id": one.id, "issuedAt": one.issued_at, "expiresAt": one.expires_at})).collect();
    json!({"name": account.name, "enabled": account.is_enabled, "capabilities": account.capabilities, "tokens": tokens})
}

async fn list(shared: Shared, call: Call) -> Reply {
    Ok(json!({"items": accounts(&shared, &call)?.list().await?.iter().map(shown).collect::<Value>()}))
}

async fn get(shared: Shared, call: Call) -> Reply {
    Ok(shown(&accounts(&shared, &call)?.get(call.text("name")).await?))
}

async fn can_i(shared: Shared, call: Call) -> Reply {
    let may = accounts(&shared, &call)?.can_i(call.text("resource"), call.text("action"), call.text("subresource"))?;
    Ok(json!({"value": if may { "yes" } else { "no" }}))
}

async fn update_password(shared: Shared, call: Call) -> Reply {
    let (current, new) = (call.text("currentPassword"), call.text("newPassword"));
    accounts(&shared, &call)?.update_password(call.given("name"), current, new).await?;
    Ok(json!({}))
}

async fn create_token(shared: Shared, call: Call) -> Reply {
    let wanted = NewToken { id: call.text("id").to_owned(), expires_in: call.number("expiresIn") };
    Ok(json!({"token": accounts(&shared, &call)?.create_token(call.text("name"), wanted).await?}))
}

async fn delete_token(shared: Shared, call: Call) -> Reply {
    accounts(&shared, &call)?.delete_token(call.text("name"), call.text("id")).await?;
    Ok(json!({}))
}
