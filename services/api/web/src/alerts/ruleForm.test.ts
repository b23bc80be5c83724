import { expect, test, vi } from "vitest";
import { useMessages } from "./messages";
import { conditionForms, conditionsOf, NEW_RULE } from "./ruleForm";

vi.mock("../ui/preferences", () => ({ usePreferences: { getState: () => ({ language: "fr" }) } }));

test("a rule that is opened and saved is the same", () => {
  const conditions = {
    failure_rate: { threshold: 0.07, window: 90, least_runs: 1 },
    backlog: { age: null, size: 100 },
    connection: { down_for: 0 },
    old_approvals: null,
    silence: { of: "runs" as const, after: 93600 },
    spend: { period: "month" as const, cost: 12.125, tokens: null },
  };
  expect(conditionsOf(conditionForms(conditions), useMessages.now())).toEqual(conditions);
});

test("a condition without a limit is refused", () => {
  const forms = conditionForms(NEW_RULE);
  forms.spend.on = true;
  expect(() => conditionsOf(forms, useMessages.now())).toThrow("Dépense");
});
