// The proxy's part of the config file's JSON Schema.

const TEXT = { type: "string", minLength: 1 };
const oneOrMore = (description: string) => ({
  description,
  oneOf: [TEXT, { type: "array", minItems: 1, items: TEXT }],
});

/** Keys at the top of the file. */
export const PROXY_KEYS_SCHEMA = {
  clients: {
    description: "The proxy's named clients. Other commands ignore them.",
    type: "object",
    propertyNames: { pattern: "^[A-Za-z0-9][\\w.-]{0,63}$" },
    additionalProperties: { $ref: "#/$defs/client" },
  },
};

/** One client, less the policy's settings. */
export const CLIENT_SCHEMA = {
  description:
    "A credential, and settings that replace the top level's. deny adds up, and allowPrivate is never inherited.",
  type: "object",
  additionalProperties: false,
  properties: {
    password: oneOrMore("The password, or several while one is being replaced."),
    passwordEnv: oneOrMore("The variable that holds the password."),
    passwordFile: oneOrMore("The file that holds the password."),
  },
  oneOf: [{ required: ["password"] }, { required: ["passwordEnv"] }, { required: ["passwordFile"] }],
};
