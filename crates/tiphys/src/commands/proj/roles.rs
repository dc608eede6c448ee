//! `tiphys proj role`.

use clap::{Args, Subcommand};
use jiff::Timestamp;
use tiphys_api::cd::{AppProject, AppProjectSpec, ProjectRole};
use tiphys_operations::projects::{Error, Projects, Stored};

use super::show::Format;
use super::{Said, Unread, insert, remove, update};
use crate::commands::dialog::{print_document, print_lines, print_table};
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
    #[command(hide = true, aliases = ["delete-token", "list-tokens"])]
    CreateToken(Unread),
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
    pub(super) async fn execute(self, projects: &Projects) -> Result<Verdict, Failure> {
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
            Self::CreateToken(_) => Err(Failure::Usage("tokens are for Argo CD's API server, which is not built yet")),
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
        let time = |seconds| Timestamp::from_second(seconds).ok().filter(|_| seconds > 0);
        let time = |seconds| time(seconds).map_or_else(|| "<none>".to_owned(), |time| time.to_string());
        let tokens = stored.status.jwt_tokens_by_role.get(name).into_iter().flat_map(|tokens| &tokens.items);
        print_table(
            ["ID", "ISSUED-AT", "EXPIRES-AT"],
            tokens.map(|it| [it.issued_at.to_string(), time(it.issued_at), time(it.expires_at)]),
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
