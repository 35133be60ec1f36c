//! The inbox's pages over plain HTTP, as a browser without scripts would fetch them.

use reqwest::{Client, Method, RequestBuilder, header, redirect::Policy};
use serde_json::json;

use crate::baton::{Api, DEADLINE, Reply};

/// Redirects are not followed, so that tests can see them.
#[derive(Clone)]
pub struct Session {
    client: Client,
    url: String,
    cookie: String,
    pub csrf: String,
}

impl Session {
    pub fn stranger(url: &str) -> Self {
        // Making one installs the TLS provider, without which no client can be built.
        Api::new(url, "");
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).read_timeout(DEADLINE);
        Self { client: client.build().expect("a client"), url: url.into(), cookie: String::new(), csrf: String::new() }
    }

    /// The path of a fresh sign-in link for `name`, as an admin makes it.
    pub async fn link_for(admin: &Api, name: &str) -> String {
        let people = admin.get("/api/v1/people").await.expect(200);
        let person = people["items"].as_array().unwrap().iter().find(|it| it["name"] == name).expect("such a person");
        let path = format!("/api/v1/people/{}/sign-in-link", person["id"].as_str().unwrap());
        let link = admin.post(&path, json!({})).await.expect(201);
        url::Url::parse(link["secret"].as_str().unwrap()).unwrap().path().to_owned()
    }

    pub async fn of(url: &str, admin: &Api, name: &str) -> Self {
        let stranger = Self::stranger(url);
        stranger.signed_in_by(&stranger.post(&Self::link_for(admin, name).await, &[]).await).await
    }

    /// The session that `reply` began.
    pub async fn signed_in_by(&self, reply: &Reply) -> Self {
        let mut cookies =
            reply.headers.get_all(header::SET_COOKIE).iter().filter_map(|it| it.to_str().ok()?.split(';').next());
        let cookie = cookies.find(|it| it.contains("baton_session=")).expect("a session cookie").to_owned();
        let session = Self { cookie, ..self.clone() };
        let page = session.page("/me").await;
        let token = page.split(r#"name="csrf" value=""#).nth(1).and_then(|rest| rest.split('"').next());
        Self { csrf: token.expect("a form").to_owned(), ..session }
    }

    /// The same session, at another process.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).header(header::COOKIE, &self.cookie)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    /// The HTML of a page that must open.
    pub async fn page(&self, path: &str) -> String {
        self.get(path).await.expect(200).as_str().expect("a page").to_owned()
    }

    /// A code for `/link`, from the profile page.
    pub async fn link_code(&self) -> String {
        let page = self.post("/me/link-code", &[]).await.expect(200);
        let (_, rest) = page.as_str().expect("a page").split_once("/link ").expect("a code");
        rest.chars().take_while(char::is_ascii_alphanumeric).collect()
    }

    /// A form with the session's CSRF token.
    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        self.request(Method::POST, path).form(&[fields, &[("csrf", &self.csrf)]].concat())
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.form(path, fields)).await
    }
}
