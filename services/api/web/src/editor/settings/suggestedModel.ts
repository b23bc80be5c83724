/** The model that is preselected wherever a connection lists it. */
export const SUGGESTED_MODEL = { model: "gpt-5.4-mini", reasoning: "low" };
