export const MAX_SCRIPT_LENGTH = 16 * 1024 * 1024;

/** How deep substitutions and interpolations may nest. */
export const MAX_SYNTAX_DEPTH = 100;

/** How deep strings that hold code may nest. */
export const MAX_CODE_DEPTH = 12;

/** How many times over a script may be read, all its nested code counted. This keeps the time linear. */
export const MAX_READINGS = 40;

/** Ends a scan that has met one of the limits on nesting. */
export class TooDeep extends Error {}
