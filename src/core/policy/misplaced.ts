import { ConfigError } from "../errors.js";
import { OPTION_NAMES } from "./read-options.js";

const POLICY_KEYS: readonly string[] = [...OPTION_NAMES, "guard"];

/**
 * For a function that passes over keys it does not know, where a policy would be dropped in silence. `form` shows the
 * right way. `<option>` in it stands for the key that was given, as in "createGuard({ <option> }).fetch(url)".
 */
export function refuseMisplacedPolicy(options: unknown, form: string): void {
  if (typeof options !== "object" || options === null) return;
  if (Object.hasOwn(options, "precheck")) throw new ConfigError(`A guard is not a set of options. ${advice(form)}`);
  const isGiven = (key: string): boolean =>
    ![undefined, Reflect.get(Object.prototype, key)].includes(Reflect.get(options, key));
  const key = POLICY_KEYS.find(isGiven);
  if (key) throw new ConfigError(`${key}: belongs to the guard, and has no effect here. ${advice(form, key)}`);
}

const advice = (form: string, key = "guard"): string =>
  `Use ${form.replace("{ <option> }", key === "guard" ? "options" : `{ ${key} }`)}.`;
