import { readText } from "../files.js";

/** The command cannot be confined here, and has not been started. */
export class IsolationError extends Error {
  override readonly name = "IsolationError";
  readonly hint: string | undefined;
  /** The Debian package whose absence is the cause. */
  readonly missingPackage: string | undefined;

  constructor(reason: string, hint?: string, missingPackage?: string) {
    super(reason);
    this.hint = hint;
    this.missingPackage = missingPackage;
  }
}

export const notInstalled = (reason: string, debianPackage: string): IsolationError =>
  new IsolationError(reason, `Install the ${debianPackage} package.`, debianPackage);

/** The command can be confined, but its connections cannot be captured. */
export class CaptureError extends Error {
  override readonly name = "CaptureError";
}

/** Kernel settings, each with the value at which it forbids the namespaces. */
const FORBIDDING_SETTINGS = {
  "user.max_user_namespaces": "0",
  "user.max_net_namespaces": "0",
  "kernel.unprivileged_userns_clone": "0",
  "kernel.apparmor_restrict_unprivileged_userns": "1",
};

const readSetting = (name: string): string => readText(`/proc/sys/${name.replace(".", "/")}`).trim();

/** The name and value of a kernel setting that forbids the namespaces, if there is one. */
export const forbiddingSetting = (): [string, string] | undefined =>
  Object.entries(FORBIDDING_SETTINGS).find(([name, value]) => readSetting(name) === value);

/** The likeliest reason why a step of the set-up failed. */
export function likelyCause(): string {
  const setting = forbiddingSetting();
  return setting
    ? `The kernel setting ${setting.join("=")} restricts the namespaces that this needs.`
    : "This needs /proc, util-linux 2.35 or later, and permission to create user namespaces, which most containers withhold.";
}
