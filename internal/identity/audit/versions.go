package audit

// The actions on versions of payloads.
const (
	SavedVersion   Action = "saved the version"
	DeletedVersion Action = "deleted the version"
	// ChangedCatalog is for an account's version or its features.
	ChangedCatalog Action = "changed which events the account is offered"
	WarnedOfSunset Action = "warned that a version will end"
)
