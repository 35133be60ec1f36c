// The editor's requests. They outlast the session that the page was opened in.

import { all, one } from "./dom.js";

const root = /** @type {HTMLElement} */ (one("#editor"));

/** What a proxy, or Baton without its database, answers. */
const UNAVAILABLE = [502, 503, 504];

/** The request was not refused, and will work once Baton can be reached or the user has signed in. */
export class Outage extends Error {
  /** @param {boolean} isSignedOut */
  constructor(isSignedOut) {
    super(isSignedOut ? "You have been signed out. Sign in again in another tab." : "Baton cannot be reached. Trying again…");
    this.isSignedOut = isSignedOut;
  }
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function request(url, options) {
  const answer = await fetch(url, { redirect: "manual", ...options })
    .then(async (response) => ({ response, body: await response.blob() }))
    .catch(() => undefined);
  if (!answer || UNAVAILABLE.includes(answer.response.status)) throw new Outage(false);
  if (answer.response.type === "opaqueredirect" || answer.response.status === 401) throw new Outage(true);
  return { status: answer.response.status, body: answer.body };
}

/** @param {Blob} body */
const parse = async (body) => new DOMParser().parseFromString(await body.text(), "text/html");

/** Each session has a token of its own, so after signing in again the page needs the new one. */
async function renewToken() {
  const { body } = await request(location.href, { headers: { "Baton-Refresh": "1" } });
  const token = one("#editor", await parse(body))?.dataset.csrf;
  // Whoever is signed in now is no admin.
  if (!token) throw new Outage(true);
  root.dataset.csrf = token;
  for (const field of all("[name=csrf]")) field.setAttribute("value", token);
}

/**
 * Gives the answer's body.
 * @param {string} route
 * @param {object} fields
 */
export async function post(route, fields) {
  const body = JSON.stringify({ file: root.dataset.file, ...fields });
  const send = () => request(`/pipelines/${route}`, { method: "POST", headers: { "X-CSRF-Token": root.dataset.csrf ?? "" }, body });
  let answer = await send();
  if (answer.status === 403) answer = await renewToken().then(send);
  if (answer.status === 200) return answer.body;
  throw new Error(one("main p", await parse(answer.body))?.textContent ?? "That did not work.");
}

/**
 * As `post`, for an answer in JSON.
 * @param {string} route
 * @param {object} fields
 */
export const ask = async (route, fields) => JSON.parse(await (await post(route, fields)).text());
