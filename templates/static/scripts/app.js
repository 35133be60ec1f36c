// Every page works without these scripts; they add live updates, keys and drafts.

import { watchComposers } from "./composer.js";
import { one, toast } from "./dom.js";
import { keepDrafts } from "./drafts.js";
import { watchKeys } from "./keys.js";
import { stayLive } from "./live.js";
import { watchForms, watchNavigation } from "./page.js";
import { guardPresses } from "./presses.js";
import { watchSuggestions } from "./suggestion.js";
import { watchUnread } from "./unread.js";
import { watchUploads } from "./uploads.js";

// The server writes every time in this zone.
document.cookie = `baton_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

/** Browsers lend the clipboard only to pages that came over TLS or from this machine. */
function offerCopying() {
  const button = one("[data-copies]");
  if (!button || !isSecureContext) return;
  button.hidden = false;
  button.onclick = () => navigator.clipboard.writeText(one(button.dataset.copies ?? "")?.textContent ?? "").then(() => toast("Copied"));
}

guardPresses();
watchForms();
if (document.body.classList.contains("app")) {
  // Reloading the answer to a form would send the form again.
  if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address);
  keepDrafts();
  watchNavigation();
  watchComposers();
  watchUploads();
  watchSuggestions();
  watchUnread();
  watchKeys();
  stayLive();
  offerCopying();
  document.addEventListener("baton:shown", offerCopying);
} else if (one("[data-signs-in]")) {
  // Whoever signs in next must not find somebody else's drafts.
  sessionStorage.clear();
}
