//! Reads the credentials for a server that quadrat writes to, such as a triple store or a search
//! server, from environment variables.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// Credentials for the `Authorization` header.
pub enum Login {
    Password {
        user: String,
        password: String,
    },
    /// A bearer token.
    Token(String),
    /// An Elasticsearch API key.
    ApiKey(String),
}

/// The reason why a login cannot be read from the environment.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("the environment variable {0} is not set")]
    Unset(String),
    /// Only one of user and password is set. The field is the prefix of the variables' names.
    #[error("a login needs both a user and a password ({0}_USER, {0}_PASSWORD)")]
    Incomplete(&'static str),
}

/// The login options of a settings file. Anything unset is read from the default variables.
#[derive(Default)]
pub struct LoginSettings {
    pub user: Option<String>,
    /// The names of the variables that hold the user, the password and the token.
    pub user_env: Option<String>,
    pub password_env: Option<String>,
    pub token_env: Option<String>,
}

/// The value of an environment variable that the user's settings name.
pub(super) fn required_variable(name: &str) -> Result<String, LoginError> {
    std::env::var(name).map_err(|_| LoginError::Unset(name.into()))
}

impl Login {
    /// Reads the variables that `settings` name, or else `PREFIX_USER` and `PREFIX_PASSWORD`,
    /// `PREFIX_API_KEY` or `PREFIX_TOKEN`, in that order of preference. A token variable that
    /// `settings` name wins over all others. Returns `None` if none is set.
    pub fn from_environment(
        prefix: &'static str,
        settings: &LoginSettings,
    ) -> Result<Option<Self>, LoginError> {
        let read = |variable: &Option<String>, suffix: &str| match variable {
            Some(name) => required_variable(name).map(Some),
            None => Ok(std::env::var(format!("{prefix}_{suffix}"))
                .ok()
                .filter(|value| !value.is_empty())),
        };
        let user = match &settings.user {
            Some(user) => Some(user.clone()),
            None => read(&settings.user_env, "USER")?,
        };
        let password = read(&settings.password_env, "PASSWORD")?;
        let token =
            read(&settings.token_env, "TOKEN")?.map(|token| Self::Token(token.trim().into()));
        if settings.token_env.is_some() {
            return Ok(token);
        }
        let api_key = read(&None, "API_KEY")?.map(|key| Self::ApiKey(key.trim().into()));
        match (user, password, api_key.or(token)) {
            (Some(user), Some(password), _) => Ok(Some(Self::Password { user, password })),
            (_, _, Some(token)) => Ok(Some(token)),
            (None, None, None) => Ok(None),
            _ => Err(LoginError::Incomplete(prefix)),
        }
    }

    /// The value of the `Authorization` header. A password uses the Basic scheme.
    pub fn authorization(&self) -> String {
        match self {
            Self::Password { user, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            Self::Token(token) => format!("Bearer {token}"),
            Self::ApiKey(key) => format!("ApiKey {key}"),
        }
    }
}
