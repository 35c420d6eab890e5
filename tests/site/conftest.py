from support.deploying import deploy, deploy_docs, host, hub, no_personal_git_settings, remote, site

__all__ = ["deploy", "deploy_docs", "host", "hub", "no_personal_git_settings", "remote", "site"]
