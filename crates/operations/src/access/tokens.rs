//! The tokens of projects' roles.

use tiphys_api::cd::{AppProject, JwtToken, JwtTokens};

use super::credential::{claims, role_tokens};
use super::feeds::Feed;
use super::secrets::ARGOCD_SECRET;
use super::{Caller, Resource, jwt, now};
use crate::cluster::Kind;
use crate::identity::generate_uid;
use crate::plane::understood;
use crate::{Code, ControlPlane, Error, aside};

const MAX_ID_BYTES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct NewToken {
    /// Made up if it is empty.
    pub id: String,
    /// In seconds. With 0 it does not expire.
    pub expires_in: i64,
}

impl NewToken {
    pub(super) fn issue(self) -> Result<JwtToken, Error> {
        if self.id.len() > MAX_ID_BYTES {
            return Err(Code::InvalidArgument.error(format!("a token's id may have at most {MAX_ID_BYTES} bytes")));
        }
        let issued_at = now();
        let expires_at = issued_at
            .checked_add(self.expires_in)
            .filter(|at| *at >= issued_at && jiff::Timestamp::from_second(*at).is_ok());
        let expires_at =
            expires_at.ok_or_else(|| Code::InvalidArgument.error("a token cannot expire in the past, or that late"))?;
        let id = if self.id.is_empty() { generate_uid() } else { self.id };
        Ok(JwtToken { id, issued_at, expires_at: if self.expires_in == 0 { 0 } else { expires_at } })
    }
}

/// The tokens that a role has, newest first.
pub fn project_tokens(project: &AppProject, role: &str) -> Vec<JwtToken> {
    let mut tokens = role_tokens(project, role);
    tokens.sort_by_key(|token| std::cmp::Reverse(token.issued_at));
    tokens
}

pub async fn create_project_token(
    caller: &Caller,
    plane: &ControlPlane,
    project: &str,
    role: &str,
    wanted: NewToken,
) -> Result<String, Error> {
    permit(caller, plane, project, role).await?;
    let token = wanted.issue()?;
    caller.note(format!("create token {} of role {role} of project {project}", token.id));
    let (key, secret) = plane.edit_secret(ARGOCD_SECRET, |secret| Ok(secret.signing_key())).await?;
    caller.tell_authority(Feed::Secret, secret);
    let signed = jwt::sign(&claims(&format!("proj:{project}:{role}"), &token), &key);
    let add = move |tokens: &mut Vec<JwtToken>| {
        if tokens.iter().any(|other| other.id == token.id) {
            return Err(Code::InvalidArgument.error(format!("Token id '{}' has been used", token.id)));
        }
        tokens.insert(0, token.clone());
        Ok(())
    };
    edit(caller, plane, project, role, add).await.map(|()| signed)
}

/// By its id or, if that is empty, by the time of its issue.
pub async fn delete_project_token(
    caller: &Caller,
    plane: &ControlPlane,
    project: &str,
    role: &str,
    id: &str,
    issued_at: i64,
) -> Result<(), Error> {
    permit(caller, plane, project, role).await?;
    let (id, named) = (id.to_owned(), if id.is_empty() { format!("issued at {issued_at}") } else { id.to_owned() });
    caller.note(format!("delete token {named} of role {role} of project {project}"));
    let remove = move |tokens: &mut Vec<JwtToken>| {
        let count = tokens.len();
        tokens.retain(|token| if id.is_empty() { token.issued_at != issued_at } else { token.id != id });
        // Argo CD answers that all is well, and the token that was meant lives on.
        if tokens.len() == count { Err(Code::NotFound.error(format!("the role has no token {named}"))) } else { Ok(()) }
    };
    edit(caller, plane, project, role, remove).await
}

/// The members of a role's groups manage its tokens too.
async fn permit(caller: &Caller, plane: &ControlPlane, project: &str, role: &str) -> Result<(), Error> {
    let Err(refusal) = caller.permit(Resource::Projects, "update", project) else { return Ok(()) };
    let project: AppProject = understood(plane.whole(Kind::AppProject, project).await?);
    let mut groups = project.spec.roles.iter().filter(|declared| declared.name == role).flat_map(|role| &role.groups);
    let is_member = caller.binding().is_some_and(|bound| groups.any(|group| bound.subject.groups.contains(group)));
    if is_member { Ok(()) } else { Err(refusal) }
}

async fn edit(
    caller: &Caller,
    plane: &ControlPlane,
    project: &str,
    role: &str,
    change: impl Fn(&mut Vec<JwtToken>) -> Result<(), Error> + Send + 'static,
) -> Result<(), Error> {
    let (projects, name, role) = (plane.collection(Kind::AppProject)?, project.to_owned(), role.to_owned());
    let edited = aside(move || async move {
        let edit = async |project: &mut AppProject| {
            let mut tokens = project_tokens(project, &role);
            let declared = project.spec.roles.iter_mut().find(|declared| declared.name == role);
            let declared = declared
                .ok_or_else(|| Code::NotFound.error(format!("project '{name}' does not have role '{role}'")))?;
            change(&mut tokens)?;
            declared.jwt_tokens.clone_from(&tokens);
            project.status.jwt_tokens_by_role.insert(role.clone(), JwtTokens { items: tokens });
            Ok(())
        };
        projects.edit(&name, edit).await
    });
    caller.tell_authority(Feed::Projects, edited.await?.object);
    Ok(())
}
