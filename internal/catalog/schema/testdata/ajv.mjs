import { createRequire } from "node:module";

export const require = createRequire(new URL("../../../../bin/", import.meta.url));
const Ajv = require("ajv");
export const ajv = require("ajv-formats")(new Ajv({ strict: false, logger: false, inlineRefs: false, code: { optimize: false } }));
