//! Discord's REST API: serenity builds the requests, and we pace them.
//!
//! serenity's own limiter ignores `api_url`, and without it serenity drops the headers that say how long to wait.

use std::time::Duration;

use baton_chat::{
    http::{http_client, read_at_most},
    platform::{Failure, File},
    rate_limit::{Rate, RateLimiter},
};
use baton_text::{json, shorten};
use reqwest012::{Response, StatusCode, header::HeaderName};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use serenity::{
    all::{ChannelId, CreateAttachment, LightMethod, RatelimitingBucket, Request, Route},
    http::{Multipart, MultipartUpload},
};
use url::Url;

use crate::settings::DiscordSettings;

/// Discord allows 50 requests a second, interactions aside.
const OVERALL: Rate = Rate(50, Duration::from_secs(1));
/// Discord bans an address after 10,000 refusals in ten minutes.
const REFUSALS: Rate = Rate(5000, Duration::from_secs(600));
const FILE_TIMEOUT: Duration = Duration::from_secs(45);
/// A list of commands can be wrong in hundreds of places at once.
const REASON_CHARACTERS: usize = 600;
const DISCORD_HOSTS: [&str; 3] = [".discord.gg", ".discordapp.com", ".discordapp.net"];

pub const UNKNOWN_CHANNEL: u32 = 10003;
pub const ARCHIVED_THREAD: u32 = 50083;
pub const REPLY_NEEDS_HISTORY: u32 = 160_002;
/// No such channel or server, no access, and no permission.
const OUT_OF_REACH: [u32; 4] = [UNKNOWN_CHANNEL, 10004, 50001, 50013];

pub struct Api {
    client: reqwest012::Client,
    authorization: String,
    settings: DiscordSettings,
    limiter: RateLimiter<Limit>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Limit {
    Overall,
    Refusals,
    /// Sends and edits in one channel.
    Writing(ChannelId),
    Route(RatelimitingBucket),
}

/// A failure, with Discord's code for it if there is one.
pub struct Error {
    pub code: u32,
    pub failure: Failure,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { code: 0, failure }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.failure
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    code: u32,
    message: String,
    /// What is wrong with each field, nested as the request is.
    errors: Value,
    retry_after: Option<f64>,
    global: bool,
}

impl Api {
    pub fn new(settings: &DiscordSettings) -> Self {
        Self {
            client: http_client(settings.api_url.as_ref(), Duration::ZERO),
            authorization: format!("Bot {}", settings.token.reveal()),
            settings: settings.clone(),
            limiter: RateLimiter::default(),
        }
    }

    pub fn token(&self) -> &str {
        self.settings.token.reveal()
    }

    pub async fn get<T: DeserializeOwned>(&self, route: Route<'_>) -> Result<T, Failure> {
        Ok(self.call(LightMethod::Get, route, None, None).await?)
    }

    /// For what must not be missed. It is `Refused` only on Discord's own word, and not for what a proxy may answer.
    pub async fn read<T: DeserializeOwned>(
        &self,
        route: Route<'_>,
        query: Option<Vec<(&'static str, String)>>,
    ) -> Result<T, Failure> {
        self.call(LightMethod::Get, route, None, query).await.map_err(|Error { code, failure }| match failure {
            Failure::Wait(_) => failure,
            Failure::Refused(_) if OUT_OF_REACH.contains(&code) => failure,
            _ => Failure::Passing(failure.to_string()),
        })
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(method, route, serde_json::to_vec(body).ok(), None).await
    }

    pub fn is_paced(&self) -> bool {
        self.settings.paced
    }

    /// A change that the server's audit log shows with `reason`.
    pub async fn moderate(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
        reason: &str,
    ) -> Result<serde::de::IgnoredAny, Error> {
        let encoded = url::form_urlencoded::byte_serialize(reason.as_bytes()).collect::<String>().replace('+', "%20");
        let reason = encoded.parse().ok().filter(|_| !reason.is_empty());
        let headers =
            reason.map(|reason| [(HeaderName::from_static("x-audit-log-reason"), reason)].into_iter().collect());
        self.send(Request::new(route, method).body(body.map(|it| it.to_string().into_bytes())).headers(headers), None)
            .await
    }

    /// Posts a message, with its file if it has one.
    pub async fn post<T: DeserializeOwned>(
        &self,
        route: Route<'_>,
        body: &impl Serialize,
        file: Option<&File>,
    ) -> Result<T, Error> {
        let Some(file) = file else { return self.write(LightMethod::Post, route, body).await };
        let mut body = serde_json::to_value(body).unwrap_or_default();
        body["attachments"] = serde_json::json!([{ "id": 0, "filename": file.name }]);
        let upload = MultipartUpload::Attachments(vec![CreateAttachment::bytes(file.bytes.clone(), &file.name)]);
        let parts = Multipart { upload, fields: Vec::new(), payload_json: Some(body.to_string()) };
        self.send(Request::new(route, LightMethod::Post).multipart(Some(parts)), Some(FILE_TIMEOUT)).await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<Vec<u8>>,
        query: Option<Vec<(&'static str, String)>>,
    ) -> Result<T, Error> {
        self.send(Request::new(route, method).body(body).params(query), None).await
    }

    async fn send<T: DeserializeOwned>(&self, request: Request<'_>, patience: Option<Duration>) -> Result<T, Error> {
        let limit = limit_of(*request.method_ref(), *request.route_ref());
        let mut _turn = None;
        if let Some(limit) = &limit {
            drop(self.limiter.turn(limit, None).await);
            _turn = Some(self.limiter.shared_turn(&Limit::Overall, self.settings.paced.then_some(OVERALL)).await);
        }
        let request = request.build(&self.client, &self.authorization, self.settings.api_url.as_ref().map(Url::as_str));
        let request = request.map_err(|_| Failure::Refused("discord.api_url makes no valid address".into()))?;
        let request = patience.into_iter().fold(request, |request, patience| request.timeout(patience));
        let response = request.send().await.map_err(|error| Failure::from(&error))?;

        let (status, retry_after) = (response.status(), seconds(&response, "retry-after"));
        if let (Some(limit), Some(Duration::ZERO)) = (&limit, seconds(&response, "x-ratelimit-remaining")) {
            self.limiter.hold(limit, seconds(&response, "x-ratelimit-reset-after").unwrap_or_default());
        }
        let text = response.text().await.map_err(|error| Failure::from(&error))?;
        if status.is_success() {
            let answer = json::parse(if text.is_empty() { "null" } else { &text });
            // Any other reason may quote a message.
            let unreadable = |why: String| match why.starts_with("missing field") {
                true => Failure::Refused(format!("Discord's answer was unreadable: {why}")),
                false => Failure::Refused("Discord's answer was unreadable".into()),
            };
            return Ok(answer.map_err(|error| unreadable(error.to_string()))?);
        }
        let complaint: Complaint = json::parse(&text).unwrap_or_default();
        let error = if status == StatusCode::TOO_MANY_REQUESTS {
            let exact = complaint.retry_after.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let pause = exact.or(retry_after).unwrap_or(Duration::from_secs(1));
            if let Some(limit) = &limit {
                self.limiter.hold(if complaint.global { &Limit::Overall } else { limit }, pause);
            }
            Failure::Wait(pause).into()
        } else {
            Error { code: complaint.code, failure: failure(status, &complaint) }
        };
        // This can take minutes, so other requests have been told to hold off first.
        if matches!(status.as_u16(), 401 | 403 | 429) {
            drop(self.limiter.turn(&Limit::Refusals, Some(REFUSALS)).await);
        }
        Err(error)
    }

    pub async fn download(&self, address: &str, limit: usize) -> Result<Vec<u8>, Failure> {
        self.check_host(address).map_err(Failure::Refused)?;
        let response = self.client.get(address).timeout(FILE_TIMEOUT).send().await.and_then(Response::error_for_status);
        let response = response.map_err(|error| Failure::from(&error))?;
        if !response.status().is_success() {
            return Err(Failure::Refused(format!("the server answered {}", response.status())));
        }
        read_at_most(response.bytes_stream(), limit).await
    }

    /// Addresses that come in answers are followed to Discord's own hosts, or with `api_url` to that host alone.
    pub fn check_host(&self, address: &str) -> Result<(), String> {
        let url = Url::parse(address).map_err(|_| "Discord gave an address that is not one".to_owned())?;
        let host = url.host_str().unwrap_or_default();
        let usual = match &self.settings.api_url {
            Some(api_url) => api_url.host_str() == Some(host),
            None => DISCORD_HOSTS.iter().any(|ending| host.ends_with(ending)),
        };
        if usual || self.settings.other_hosts.iter().any(|other| other == host) {
            return Ok(());
        }
        Err(format!("Discord's API points to {host}; to let Baton go there, list it under discord.other_hosts"))
    }
}

/// Answers to interactions are exempt.
fn limit_of(method: LightMethod, route: Route<'_>) -> Option<Limit> {
    match route {
        Route::InteractionResponse { .. }
        | Route::WebhookOriginalInteractionResponse { .. }
        | Route::WebhookFollowupMessage { .. }
        | Route::WebhookFollowupMessages { .. } => None,
        Route::ChannelMessages { channel_id } | Route::ChannelMessage { channel_id, .. }
            if method != LightMethod::Get =>
        {
            Some(Limit::Writing(channel_id))
        }
        _ => Some(Limit::Route(route.ratelimiting_bucket())),
    }
}

fn seconds(response: &Response, header: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(response.headers().get(header)?.to_str().ok()?.parse().ok()?).ok()
}

fn failure(status: StatusCode, complaint: &Complaint) -> Failure {
    let refused = |why: &str| Failure::Refused(why.to_owned());
    match complaint.code {
        10008 => Failure::Gone,
        UNKNOWN_CHANNEL => refused("Discord has no such channel, or the bot is not in its server"),
        40003 => Failure::Wait(Duration::from_secs(10)),
        30046 => Failure::Wait(Duration::from_secs(60)),
        50001 | 50013 => refused("the bot lacks a permission in this Discord channel; `baton doctor` names it"),
        50007 => refused("this Discord user has blocked the bot, or takes no direct messages"),
        50278 => refused("this Discord user shares no server with the bot"),
        160_005 => refused("this Discord thread is locked"),
        160_006 => refused("this Discord server has as many active threads as it may"),
        40005 => refused("the file is too large for this Discord server"),
        200_000 => refused("the server's AutoMod blocked the message"),
        0 if status == StatusCode::UNAUTHORIZED => Failure::BadToken,
        _ if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
            Failure::Passing(format!("Discord answered {status}"))
        }
        0 if complaint.message.is_empty() => Failure::Refused(format!("Discord answered {status}")),
        code => {
            let reasons = [vec![complaint.message.clone()], field_errors(&complaint.errors, "")].concat().join("; ");
            Failure::Refused(format!(
                "Discord answered {status}, code {code}: {}",
                shorten(&reasons, REASON_CHARACTERS)
            ))
        }
    }
}

/// Each as `embeds.0.title: Must be 256 or fewer in length.`
fn field_errors(errors: &Value, path: &str) -> Vec<String> {
    let listed = |(key, inner): (&String, &Value)| match inner.as_array() {
        Some(errors) => {
            let messages = errors.iter().filter_map(|error| error["message"].as_str());
            messages.map(|message| format!("{}: {message}", path.strip_prefix('.').unwrap_or("the body"))).collect()
        }
        None => field_errors(inner, &format!("{path}.{key}")),
    };
    errors.as_object().into_iter().flatten().flat_map(listed).collect()
}
