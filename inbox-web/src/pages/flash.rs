//! What to say on the page after a redirect.

use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};

const COOKIE: &str = "baton_flash";

#[derive(Clone)]
pub struct Flash {
    /// Empty if the page speaks for itself.
    pub words: String,
    pub is_warning: bool,
}

impl Flash {
    pub fn of(cookies: &CookieJar) -> Option<Self> {
        let (tone, words) = cookies.get(COOKIE)?.value().split_once(':')?;
        Some(Self { words: words.to_owned(), is_warning: tone == "warn" })
    }

    pub fn forget(cookies: CookieJar) -> CookieJar {
        cookies.remove(Cookie::build(COOKIE).path("/"))
    }
}

/// Goes to `path`, and says there what was done.
pub fn done(path: &str, words: &str) -> Response {
    redirect(path, format!("done:{words}"))
}

/// Goes to `path`, and says there what was not done, or needs a second look.
pub fn warn(path: &str, words: &str) -> Response {
    redirect(path, format!("warn:{words}"))
}

fn redirect(path: &str, flash: String) -> Response {
    let flash = Cookie::build((COOKIE, flash)).path("/").http_only(true).same_site(SameSite::Strict);
    (CookieJar::new().add(flash), Redirect::to(path)).into_response()
}
