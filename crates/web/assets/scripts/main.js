// Pages are rendered by the server. These modules only keep them fresh and make them quick to use.

import "./canvas.js";
import "./editor.js";
import "./finder.js";
import "./forms.js";
import "./keys.js";
import "./logs.js";
import "./theme.js";
import "./times.js";
import { arrive } from "./navigation.js";

arrive();
