// `samehost/register`. It runs before every start of an application, so it loads bundles and not many modules.
require("./preload.bundle.cjs").register(__filename, () => require("./load-policy.bundle.cjs"));
