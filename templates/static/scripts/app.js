// Every page works without these scripts; they add live updates, keys and drafts.

import { watchComposers } from "./composer.js";
import { one } from "./dom.js";
import { keepDrafts } from "./drafts.js";
import { watchKeys } from "./keys.js";
import { stayLive } from "./live.js";
import { watchNavigation } from "./page.js";

// The server writes every time in this zone.
document.cookie = `baton_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

if (document.body.classList.contains("app")) {
  keepDrafts();
  watchNavigation();
  watchComposers();
  watchKeys();
  stayLive();
} else if (one("[data-signs-in]")) {
  // Whoever signs in next must not find somebody else's drafts.
  sessionStorage.clear();
}
