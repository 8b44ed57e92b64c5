package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
)

// ErasureAcrossRequest erases the events about somebody in every account, or counts them.
type ErasureAcrossRequest struct {
	ErasureRequest
	DryRun    bool   `json:"dry_run,omitempty"`
	PreviewID string `json:"preview_id,omitempty" doc:"From a dry run in the last hour with the same subject, or else the answer is 409"`
}

// Erasure is a bulk action. A dry run also says where the subject is.
type Erasure struct {
	BulkAction
	AccountCount *int64          `json:"account_count,omitempty" doc:"In how many accounts the events are"`
	ByAccount    []AccountEvents `json:"by_account,omitempty" doc:"The 100 accounts with the most of them"`
	Spellings    []string        `json:"other_spellings,omitempty" doc:"Subjects that differ in letter case alone. Their events are left alone"`
}

// AccountEvents counts events in one account.
type AccountEvents struct {
	AccountID string `json:"account_id"`
	Events    int64  `json:"events"`
}

func fromSubjectPreview(p bulk.SubjectPreview) Erasure {
	byAccount := each.Map(p.ByAccount, func(c bulk.AccountCount) AccountEvents { return AccountEvents{c.AccountID, c.Members} })
	return Erasure{fromAction(p.Action), &p.AccountsTouched, byAccount, p.Spellings}
}

func (a *api) erasures() {
	start := route("POST /erasures", "eraseSubjectEverywhere", "Erase every event that carries a subject, in all accounts", http.StatusAccepted)
	start.Responses = map[string]*huma.Response{
		"200":     {Description: "A dry run", Content: content[Erasure](a, "application/json")},
		"default": {Description: "Error", Content: content[huma.ErrorModel](a, "application/problem+json")},
	}
	operate(a, start, func(ctx context.Context, op auth.Operator, in *struct{ Body ErasureAcrossRequest }) (*putReply[Erasure], error) {
		b := in.Body
		if b.DryRun {
			preview, err := bulk.TrySubject(ctx, a.DB, op, bulk.EveryAccount, b.Subject)
			return &putReply[Erasure]{http.StatusOK, fromSubjectPreview(preview)}, err
		}
		started, err := bulk.EraseSubject(ctx, a.DB, op, bulk.EveryAccount, b.Subject, b.PreviewID)
		return &putReply[Erasure]{http.StatusAccepted, Erasure{BulkAction: fromAction(started)}}, err
	})
}
