/** A rule as the operator wrote it, and where. */
export interface RuleMatch {
  readonly text: string;
  readonly source: string;
}
