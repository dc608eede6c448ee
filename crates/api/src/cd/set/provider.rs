//! The generators that ask a code host for its repositories or its pull requests.

use std::collections::BTreeMap;

use super::ApplicationSetTemplate;
use crate::wire::record;

record! {
    pub struct SecretRef {
        secret_name: String = always,
        key: String = always,
    }

    pub struct ConfigMapKeyRef {
        config_map_name: String = always,
        key: String = always,
    }

    pub struct BasicAuthBitbucketServer {
        username: String = always,
        password_ref: SecretRef = always,
    }

    pub struct BearerTokenBitbucket {
        token_ref: SecretRef = always,
    }
}

record! {
    pub struct ScmProviderGenerator {
        github: Option<ScmProviderGeneratorGithub>,
        gitlab: Option<ScmProviderGeneratorGitlab>,
        gitea: Option<ScmProviderGeneratorGitea>,
        bitbucket: Option<ScmProviderGeneratorBitbucket>,
        bitbucket_server: Option<ScmProviderGeneratorBitbucketServer>,
        azure_dev_ops: Option<ScmProviderGeneratorAzureDevOps>,
        aws_code_commit: Option<ScmProviderGeneratorAwsCodeCommit>,
        filters: Vec<ScmProviderGeneratorFilter>,
        /// `ssh` or `https`.
        clone_protocol: String,
        values: BTreeMap<String, String>,
        requeue_after_seconds: Option<i64>,
        template: ApplicationSetTemplate,
    }

    pub struct ScmProviderGeneratorFilter {
        repository_match: Option<String>,
        label_match: Option<String>,
        branch_match: Option<String>,
        paths_exist: Vec<String>,
        paths_do_not_exist: Vec<String>,
    }

    pub struct ScmProviderGeneratorGithub {
        organization: String = always,
        api: String,
        token_ref: Option<SecretRef>,
        app_secret_name: String,
        all_branches: bool,
        exclude_archived_repos: bool,
    }

    pub struct ScmProviderGeneratorGitlab {
        group: String = always,
        api: String,
        token_ref: Option<SecretRef>,
        ca_ref: Option<ConfigMapKeyRef>,
        insecure: bool,
        all_branches: bool,
        include_subgroups: bool,
        /// Unset means true.
        include_shared_projects: Option<bool>,
        include_archived_repos: bool,
        topic: String,
    }

    pub struct ScmProviderGeneratorGitea {
        owner: String = always,
        api: String = always,
        token_ref: Option<SecretRef>,
        insecure: bool,
        all_branches: bool,
        exclude_archived_repos: bool,
    }

    pub struct ScmProviderGeneratorBitbucket {
        owner: String = always,
        user: String = always,
        app_password_ref: SecretRef = always,
        all_branches: bool,
    }

    pub struct ScmProviderGeneratorBitbucketServer {
        project: String = always,
        api: String = always,
        basic_auth: Option<BasicAuthBitbucketServer>,
        bearer_token: Option<BearerTokenBitbucket>,
        ca_ref: Option<ConfigMapKeyRef>,
        insecure: bool,
        all_branches: bool,
    }

    pub struct ScmProviderGeneratorAzureDevOps {
        organization: String = always,
        team_project: String = always,
        api: String,
        access_token_ref: SecretRef = always,
        all_branches: bool,
    }

    pub struct ScmProviderGeneratorAwsCodeCommit {
        tag_filters: Vec<TagFilter>,
        role: String,
        region: String,
        all_branches: bool,
    }

    pub struct TagFilter {
        key: String = always,
        value: String,
    }
}

record! {
    pub struct PullRequestGenerator {
        github: Option<PullRequestGeneratorGithub>,
        gitlab: Option<PullRequestGeneratorGitlab>,
        gitea: Option<PullRequestGeneratorGitea>,
        bitbucket: Option<PullRequestGeneratorBitbucket>,
        bitbucket_server: Option<PullRequestGeneratorBitbucketServer>,
        azure_dev_ops as "azuredevops": Option<PullRequestGeneratorAzureDevOps>,
        filters: Vec<PullRequestGeneratorFilter>,
        continue_on_repo_not_found_error: bool,
        values: BTreeMap<String, String>,
        requeue_after_seconds: Option<i64>,
        template: ApplicationSetTemplate,
    }

    pub struct PullRequestGeneratorFilter {
        branch_match: Option<String>,
        target_branch_match: Option<String>,
        title_match: Option<String>,
    }

    pub struct PullRequestGeneratorGithub {
        owner: String = always,
        repo: String = always,
        api: String,
        token_ref: Option<SecretRef>,
        app_secret_name: String,
        labels: Vec<String>,
    }

    pub struct PullRequestGeneratorGitlab {
        project: String = always,
        api: String,
        token_ref: Option<SecretRef>,
        ca_ref: Option<ConfigMapKeyRef>,
        insecure: bool,
        labels: Vec<String>,
        /// Empty means every state.
        pull_request_state: String,
    }

    pub struct PullRequestGeneratorGitea {
        owner: String = always,
        repo: String = always,
        api: String = always,
        token_ref: Option<SecretRef>,
        insecure: bool,
        labels: Vec<String>,
    }

    pub struct PullRequestGeneratorBitbucket {
        owner: String = always,
        repo: String = always,
        api: String,
        basic_auth: Option<BasicAuthBitbucketServer>,
        bearer_token: Option<BearerTokenBitbucket>,
    }

    pub struct PullRequestGeneratorBitbucketServer {
        project: String = always,
        repo: String = always,
        api: String = always,
        basic_auth: Option<BasicAuthBitbucketServer>,
        bearer_token: Option<BearerTokenBitbucket>,
        ca_ref: Option<ConfigMapKeyRef>,
        insecure: bool,
    }

    pub struct PullRequestGeneratorAzureDevOps {
        organization: String = always,
        project: String = always,
        repo: String = always,
        api: String,
        token_ref: Option<SecretRef>,
        labels: Vec<String>,
    }
}
