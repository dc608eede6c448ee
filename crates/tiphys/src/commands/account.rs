//! `tiphys account`, `tiphys login` and `tiphys logout`, which need a server.

use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde_json::Value;
use tiphys_gitops::repository::Sensitive;
use tiphys_operations::remote::{Accounts, Entrance};

use super::dialog::{announce, ask_secretly, has_keyboard, print_document, print_lines, print_table, prompt};
use super::entrance::ArgoCdServer;
use super::flags::{Format, lifetime};
use super::warn;
use crate::exit::{Failure, Verdict};
use crate::print::Syntax;

#[derive(Debug, Args)]
pub(crate) struct Account {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    server: ArgoCdServer,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// List the local accounts
    List {
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Show an account and its tokens
    Get {
        #[command(flatten)]
        whose: Whose,
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Say whom the server takes you for
    #[command(alias = "whoami")]
    GetUserInfo {
        #[arg(short, long)]
        output: Option<Syntax>,
    },
    /// Say whether the policy allows you something, as in `can-i sync applications 'shop/*'`
    CanI { action: String, resource: String, object: String },
    /// Print a new token for an account
    GenerateToken {
        #[command(flatten)]
        whose: Whose,
        /// How long it lasts, as in 12h or 30d [default: for ever]
        #[arg(short, long, value_name = "DURATION", value_parser = lifetime)]
        expires_in: Option<i64>,
        /// [default: a random one]
        #[arg(long)]
        id: Option<String>,
    },
    /// Revoke a token
    DeleteToken {
        #[command(flatten)]
        whose: Whose,
        id: String,
    },
    /// Change an account's password
    UpdatePassword {
        #[command(flatten)]
        whose: Whose,
        /// Your own, whichever account is changed [default: ask]
        #[arg(long, value_name = "PASSWORD")]
        current_password: Option<Sensitive>,
        /// [default: ask]
        #[arg(long, value_name = "PASSWORD")]
        new_password: Option<Sensitive>,
    },
}

#[derive(Debug, Args)]
struct Whose {
    /// [default: your own]
    #[arg(short, long, value_name = "NAME")]
    account: Option<String>,
}

impl Whose {
    async fn name(self, accounts: &Accounts) -> Result<String, Failure> {
        if let Some(name) = self.account {
            return Ok(name);
        }
        let own = accounts.user().await?["username"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
        own.ok_or(Failure::Usage("you are not logged in: use `tiphys login`, or set ARGOCD_AUTH_TOKEN"))
    }
}

pub(super) fn accounts(entrance: Option<Entrance>) -> Result<Accounts, Failure> {
    let missing =
        Failure::Usage("only a server knows accounts and tokens: use `tiphys login`, --server or ARGOCD_SERVER");
    Ok(entrance.ok_or(missing)?.open_accounts()?)
}

impl Account {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let accounts = &accounts(self.server.entrance()?)?;
        match self.verb {
            Verb::List { output } => list(accounts.list().await?, output),
            Verb::Get { whose, output } => one(&accounts.get(&whose.name(accounts).await?).await?, output),
            Verb::GetUserInfo { output: Some(syntax) } => print_document(syntax, &accounts.user().await?),
            Verb::GetUserInfo { output: None } => print_lines(user(&accounts.user().await?)),
            Verb::CanI { action, resource, object } => {
                print_lines([if accounts.can(&resource, &action, &object).await? { "yes" } else { "no" }])
            }
            Verb::GenerateToken { whose, expires_in, id } => {
                let (name, id) = (whose.name(accounts).await?, id.unwrap_or_default());
                announce(accounts.create_token(&name, &id, expires_in.unwrap_or(0)).await?)
            }
            Verb::DeleteToken { whose, id } => {
                accounts.delete_token(&whose.name(accounts).await?, &id).await?;
                Ok(Verdict::Success)
            }
            Verb::UpdatePassword { whose, current_password, new_password } => {
                let name = whose.name(accounts).await?;
                let current = password(current_password, "Your password:")?;
                let is_typed = new_password.is_none() && has_keyboard();
                let new = password(new_password, &format!("New password of {name}:"))?;
                if is_typed && password(None, "Again:")? != new {
                    return Err(Failure::Usage("the passwords differ, so nothing was changed"));
                }
                accounts.set_password(&name, current.expose(), new.expose()).await?;
                announce("Password updated".to_owned())
            }
        }
    }
}

fn password(given: Option<Sensitive>, question: &str) -> Result<Sensitive, Failure> {
    let typed = || ask_secretly(question).filter(|typed| !typed.is_empty()).map(Sensitive::from);
    given.or_else(typed).ok_or(Failure::Usage("a password is needed, in its flag or on standard input"))
}

fn text(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        _ => value.as_str().unwrap_or_default().to_owned(),
    }
}

fn facts(account: &Value) -> [String; 3] {
    [text(&account["name"]), (account["enabled"] == true).to_string(), text(&account["capabilities"])]
}

fn list(accounts: Vec<Value>, format: Format) -> Result<Verdict, Failure> {
    match format.syntax() {
        Some(syntax) => print_document(syntax, &accounts.into()),
        None if format == Format::Name => print_lines(accounts.iter().map(|account| text(&account["name"]))),
        None => print_table(["NAME", "ENABLED", "CAPABILITIES"], accounts.iter().map(facts)),
    }
}

fn one(account: &Value, format: Format) -> Result<Verdict, Failure> {
    match format.syntax() {
        Some(syntax) => return print_document(syntax, account),
        None if format == Format::Name => return announce(text(&account["name"])),
        None => {}
    }
    let fields = ["Name:", "Enabled:", "Capabilities:"].into_iter().zip(facts(account));
    print_lines(fields.map(|(label, fact)| format!("{label:20}{fact}")).chain([String::new(), "Tokens:".to_owned()]))?;
    let time = |value: &Value| {
        let seconds = value.as_i64().or_else(|| value.as_str()?.parse().ok()).filter(|seconds| *seconds > 0);
        seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).map_or("never".to_owned(), |it| it.to_string())
    };
    let tokens = account["tokens"].as_array().into_iter().flatten();
    print_table(
        ["ID", "ISSUED AT", "EXPIRING AT"],
        tokens.map(|it| [text(&it["id"]), time(&it["issuedAt"]), time(&it["expiresAt"])]),
    )
}

fn user(info: &Value) -> Vec<String> {
    let is_logged_in = info["loggedIn"] == true;
    let fields =
        [("Username", "username"), ("Issuer", "iss"), ("Groups", "groups")].into_iter().filter(|_| is_logged_in);
    let fields = fields.map(|(label, key)| format!("{label}: {}", text(&info[key])));
    [format!("Logged In: {is_logged_in}")].into_iter().chain(fields).collect()
}

#[derive(Debug, Args)]
pub(crate) struct Login {
    /// HOST:PORT
    #[arg(value_name = "SERVER")]
    address: String,
    /// [default: ask]
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// [default: ask]
    #[arg(long)]
    password: Option<Sensitive>,
    /// What to call this login [default: the server]
    #[arg(long)]
    name: Option<String>,
    #[arg(long, hide = true)]
    sso: bool,
    #[arg(long, hide = true)]
    skip_test_tls: bool,
    #[command(flatten)]
    server: ArgoCdServer,
}

impl Login {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        if self.sso {
            return Err(Failure::Usage(
                "--sso is not built: use `argocd login --sso`, whose token --server then finds",
            ));
        }
        let (mut entrance, mut contexts) = (self.server.entrance_at(self.address.clone())?, self.server.contexts()?);
        let username = self.username.or_else(|| prompt("Username:")).filter(|name| !name.is_empty());
        let username = username.ok_or(Failure::Usage("a user's name is needed, in --username or on standard input"))?;
        let password = password(self.password, "Password:")?;
        entrance.token = entrance.open_accounts()?.log_in(&username, password.expose()).await?.into();
        let name = self.name.unwrap_or(self.address);
        contexts.store(&name, &entrance)?;
        print_lines([format!("'{username}' logged in successfully"), format!("Context '{name}' updated")])
    }
}

#[derive(Debug, Args)]
pub(crate) struct Logout {
    /// [default: the last login]
    context: Option<String>,
    #[command(flatten)]
    server: ArgoCdServer,
}

impl Logout {
    /// The token is forgotten even if the server cannot be told.
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let mut contexts = self.server.contexts()?;
        let name =
            self.context.or(contexts.current().map(str::to_owned)).ok_or(Failure::Usage("you are not logged in"))?;
        if let Some(entrance) = contexts.entrance(&name)?
            && let Err(error) = async { entrance.open_accounts()?.log_out().await }.await
        {
            warn(format!("the token may still be valid: {}", error.to_string().lines().next().unwrap_or_default()));
        }
        contexts.remove(&name)?;
        announce(format!("Logged out from '{name}'"))
    }
}
