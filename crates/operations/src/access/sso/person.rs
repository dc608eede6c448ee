//! A user whom a provider vouches for, as each half knows them.

use serde_json::{Value, json};
use tiphys_gitops::rbac::Subject;

use super::{Product, Provider};
use crate::access::credential::Credential;
use crate::access::jwt::{self, Jwt, text, texts};
use crate::access::snapshot::Snapshot;
use crate::access::{Identity, Login, now, random_token};

/// Of the sessions that a login in a browser gives.
pub(in crate::access) const SESSION_ISSUER: &str = "tiphys";
/// Those that a service account's rule can read, besides `groups`.
const RULE_CLAIMS: [&str; 5] = ["iss", "sub", "email", "name", "preferred_username"];

pub(in crate::access) struct Person {
    /// Whose config they logged in by.
    pub(super) product: Product,
    pub(in crate::access) claims: Value,
}

impl Product {
    pub(super) fn provider(self, snapshot: &Snapshot) -> Option<&Provider> {
        match self {
            Self::Apps => snapshot.apps_provider.as_deref(),
            Self::Workflows => snapshot.workflows_provider.as_deref(),
        }
    }
}

impl Person {
    /// Holds only the claims that a half reads, since it must fit in cookies.
    pub(super) fn session(mut self, snapshot: &Snapshot, expires: i64) -> String {
        let custom = snapshot.workflows_provider.iter().filter_map(|provider| provider.groups_claim.as_ref());
        let named = snapshot.policy.scopes().iter().chain(custom).map(String::as_str);
        let kept: Vec<_> = named.chain(RULE_CLAIMS).chain(["groups", "email_verified", "federated_claims"]).collect();
        if let Some(claims) = self.claims.as_object_mut() {
            claims.retain(|name, _| kept.contains(&name.as_str()));
        }
        let claims = json!({
            "iss": SESSION_ISSUER, "sub": self.claims["sub"], "iat": now(), "exp": expires, "jti": random_token(),
            "product": self.product, "user": self.claims,
        });
        jwt::sign(&claims, &snapshot.signing_key)
    }

    pub(in crate::access) fn of_session(mut jwt: Jwt<'_>) -> Credential {
        let product = serde_json::from_value(jwt.claims["product"].take()).unwrap_or_default();
        let (person, id) = (Self { product, claims: jwt.claims["user"].take() }, text(&jwt.claims, "jti").to_owned());
        Credential::of_person(person, jwt.claims, id)
    }

    pub(in crate::access) fn check(&self, snapshot: &Snapshot) -> Result<(), String> {
        self.is_from(self.product, snapshot).then_some(()).ok_or_else(|| "the provider is no longer trusted".to_owned())
    }

    fn is_from(&self, product: Product, snapshot: &Snapshot) -> bool {
        product.provider(snapshot).is_some_and(|provider| self.claims["iss"] == provider.public.issuer)
    }

    /// A user of a provider that only Workflows trusts is known to the policy with a prefix, so none can pass for another.
    pub(in crate::access) fn identify(&self, snapshot: &Snapshot) -> (Identity, Subject) {
        let given = |name| Some(text(&self.claims, name).to_owned()).filter(|text| !text.is_empty());
        let federated = Some(text(&self.claims["federated_claims"], "user_id")).filter(|id| !id.is_empty());
        let user = federated.unwrap_or(text(&self.claims, "sub"));
        let groups: Vec<_> = snapshot.policy.scopes().iter().flat_map(|scope| texts(&self.claims[scope])).collect();
        let prefix = if self.is_from(Product::Apps, snapshot) { "" } else { "sso:" };
        let subject = Subject {
            name: Some(format!("{prefix}{user}")),
            groups: groups.iter().map(|group| format!("{prefix}{group}")).collect(),
            has_default_role: self.product == Product::Apps,
        };
        let identity = Identity {
            login: Login::Sso,
            subject: text(&self.claims, "sub").to_owned(),
            issuer: text(&self.claims, "iss").to_owned(),
            name: given("email").or(given("preferred_username")).unwrap_or_else(|| user.to_owned()),
            email: given("email"),
            email_verified: self.claims["email_verified"] == true || self.claims["email_verified"] == "true",
            preferred_username: given("preferred_username"),
            groups,
        };
        (identity, subject)
    }

    /// What a service account's rule reads. `None` if the rules are written for the users of another provider.
    pub(in crate::access) fn variables(&self, snapshot: &Snapshot) -> Option<Value> {
        let groups = match snapshot.workflows_provider.as_deref() {
            Some(_) if !self.is_from(Product::Workflows, snapshot) => return None,
            Some(provider) if self.product == Product::Apps => {
                provider.groups(&self.claims[provider.groups_claim.as_deref().unwrap_or("groups")])
            }
            _ => texts(&self.claims["groups"]),
        };
        let claims = RULE_CLAIMS.map(|name| (name, Value::from(text(&self.claims, name))));
        Some(claims.into_iter().chain([("groups", groups.into())]).collect())
    }
}
