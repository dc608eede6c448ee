//! `tiphys proj role`.

use clap::{Args, Subcommand};
use jiff::Timestamp;
use tiphys_api::cd::{AppProject, AppProjectSpec, ProjectRole};
use tiphys_operations::projects::{Error, Projects, Stored};

use super::show::Format;
use super::{Said, insert, remove, update};
use crate::commands::account::accounts;
use crate::commands::dialog::{announce, print_document, print_lines, print_table};
use crate::commands::flags::lifetime;
use crate::commands::plane::Plane;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Subcommand)]
pub(super) enum Verb {
    /// List a project's roles
    List {
        project: String,
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Show a role
    Get(Role),
    /// Create a role
    Create {
        #[command(flatten)]
        role: Role,
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
    },
    /// Delete a role
    Delete(Role),
    /// Add a policy to a role
    AddPolicy(Policy),
    /// Remove a policy from a role
    RemovePolicy(Policy),
    /// Give a role to the members of a group
    AddGroup(Group),
    /// Take a role from the members of a group
    RemoveGroup(Group),
    /// List a role's tokens
    ListTokens(Role),
    /// Print a new token for a role; it needs a server
    CreateToken {
        #[command(flatten)]
        role: Role,
        /// How long it lasts, as in 12h or 30d [default: for ever]
        #[arg(short, long, value_name = "DURATION", value_parser = lifetime)]
        expires_in: Option<i64>,
        /// [default: a random one]
        #[arg(short, long)]
        id: Option<String>,
        /// It is all that is printed anyway.
        #[arg(short, long, hide = true)]
        token_only: bool,
    },
    /// Revoke a role's token; it needs a server
    DeleteToken {
        #[command(flatten)]
        role: Role,
        /// Its ID, or the second at which it was issued
        token: String,
    },
}

#[derive(Debug, Args)]
pub(super) struct Role {
    project: String,
    #[arg(value_name = "ROLE")]
    name: String,
}

#[derive(Debug, Args)]
pub(super) struct Policy {
    #[command(flatten)]
    role: Role,
    /// get, create, update, delete, sync, override or *
    #[arg(short, long)]
    action: String,
    /// A name within the project, or a pattern
    #[arg(short, long)]
    object: String,
    #[arg(short, long, default_value = "allow", value_parser = ["allow", "deny"])]
    permission: String,
    /// applications, applicationsets, repositories, clusters, logs or exec
    #[arg(short, long, default_value = "applications")]
    resource: String,
}

#[derive(Debug, Args)]
pub(super) struct Group {
    #[command(flatten)]
    role: Role,
    group: String,
}

impl Verb {
    pub(super) async fn execute(self, projects: &Projects, plane: &Plane) -> Result<Verdict, Failure> {
        match self {
            Self::List { project, output } => list(&projects.get(&project).await?, output),
            Self::Get(role) => role.show(projects.get(&role.project).await?.project),
            Self::Create { role, description } => {
                update(projects, &role.project, |spec| role.create(spec, description.as_deref())).await
            }
            Self::Delete(Role { project, name }) => {
                update(projects, &project, |spec| {
                    let was_there = remove(&mut spec.roles, |role| role.name == name);
                    Ok(Some(format!(
                        "Role '{name}' {}",
                        if was_there { "deleted" } else { "does not exist in project" }
                    )))
                })
                .await
            }
            Self::AddPolicy(policy) => {
                let exists = || format!("Policy '{}' already present in the role", policy.line());
                policy.role.change(projects, |role| (!insert(&mut role.policies, policy.line())).then(exists)).await
            }
            Self::RemovePolicy(policy) => {
                let is_it = |line: &String| line.replace(' ', "") == policy.line().replace(' ', "");
                let absent = || format!("Policy '{}' not present in the role", policy.line());
                policy.role.change(projects, |role| (!remove(&mut role.policies, is_it)).then(absent)).await
            }
            Self::AddGroup(Group { role, group }) => {
                role.change(projects, |role| {
                    let done = if insert(&mut role.groups, group.clone()) { "added to" } else { "already present in" };
                    Some(format!("Group '{group}' {done} role '{}'", role.name))
                })
                .await
            }
            Self::RemoveGroup(Group { role, group }) => {
                role.change(projects, |role| {
                    let done =
                        if remove(&mut role.groups, |it| *it == group) { "removed from" } else { "not present in" };
                    Some(format!("Group '{group}' {done} role '{}'", role.name))
                })
                .await
            }
            Self::ListTokens(role) => role.show_tokens(projects.get(&role.project).await?.project),
            Self::CreateToken { role, expires_in, id, .. } => {
                let (accounts, id) = (accounts(plane.entrance()?)?, id.unwrap_or_default());
                announce(accounts.create_role_token(&role.project, &role.name, &id, expires_in.unwrap_or(0)).await?)
            }
            Self::DeleteToken { role, token } => {
                let (issued_at, id) = token.parse().map_or((0, token.as_str()), |second| (second, ""));
                accounts(plane.entrance()?)?.delete_role_token(&role.project, &role.name, issued_at, id).await?;
                Ok(Verdict::Success)
            }
        }
    }
}

impl Role {
    fn find<'a>(&self, spec: &'a mut AppProjectSpec) -> Result<&'a mut ProjectRole, Error> {
        let missing = || Error::Unfit(format!("role '{}' does not exist in project '{}'", self.name, self.project));
        spec.roles.iter_mut().find(|role| role.name == self.name).ok_or_else(missing)
    }

    fn create(&self, spec: &mut AppProjectSpec, description: Option<&str>) -> Said {
        if self.find(spec).is_ok() {
            return Ok(Some(format!("Role '{}' already exists", self.name)));
        }
        let description = description.unwrap_or_default().to_owned();
        spec.roles.push(ProjectRole { name: self.name.clone(), description, ..ProjectRole::default() });
        Ok(Some(format!("Role '{}' created", self.name)))
    }

    async fn change(
        &self,
        projects: &Projects,
        change: impl Fn(&mut ProjectRole) -> Option<String>,
    ) -> Result<Verdict, Failure> {
        update(projects, &self.project, |spec| self.find(spec).map(&change)).await
    }

    fn show(&self, mut stored: AppProject) -> Result<Verdict, Failure> {
        let Self { project, name } = self;
        let role = self.find(&mut stored.spec).map_err(tiphys_operations::Error::from)?;
        let mut lines = vec![format!("Role Name:     {name}"), format!("Description:   {}", role.description)];
        lines.extend(["Policies:".to_owned(), format!("p, proj:{project}:{name}, projects, get, {project}, allow")]);
        lines.extend(role.policies.iter().cloned());
        lines.extend(role.groups.iter().map(|group| format!("g, {group}, proj:{project}:{name}")));
        lines.push("Groups:".to_owned());
        lines.extend(role.groups.iter().map(|group| format!("  - {group}")));
        lines.extend(role.groups.is_empty().then(|| "<none>".to_owned()));
        lines.push("JWT Tokens:".to_owned());
        print_lines(lines)?;
        self.show_tokens(stored)
    }

    fn show_tokens(&self, mut stored: AppProject) -> Result<Verdict, Failure> {
        let in_spec = &self.find(&mut stored.spec).map_err(tiphys_operations::Error::from)?.jwt_tokens;
        let time = |seconds| Timestamp::from_second(seconds).ok().filter(|_| seconds > 0);
        let time = |seconds| time(seconds).map_or_else(|| "<none>".to_owned(), |time| time.to_string());
        let tokens = stored.status.jwt_tokens_by_role.get(&self.name).map_or(in_spec, |tokens| &tokens.items).iter();
        print_table(
            ["ID", "ISSUED-AT", "EXPIRES-AT"],
            tokens.map(|it| {
                [
                    if it.id.is_empty() { it.issued_at.to_string() } else { it.id.clone() },
                    time(it.issued_at),
                    time(it.expires_at),
                ]
            }),
        )
    }
}

impl Policy {
    fn line(&self) -> String {
        let Self { role: Role { project, name }, action, object, permission, resource } = self;
        format!("p, proj:{project}:{name}, {resource}, {action}, {project}/{object}, {permission}")
    }
}

fn list(stored: &Stored, format: Format) -> Result<Verdict, Failure> {
    let roles = stored.project.spec.roles.iter();
    match format.syntax() {
        Some(syntax) => {
            print_document(syntax, &stored.object["spec"]["roles"].as_array().cloned().unwrap_or_default().into())
        }
        None if format == Format::Name => print_lines(roles.map(|role| &role.name)),
        None => {
            print_table(["ROLE-NAME", "DESCRIPTION"], roles.map(|role| [role.name.clone(), role.description.clone()]))
        }
    }
}
