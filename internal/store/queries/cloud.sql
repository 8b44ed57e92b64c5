-- name: GetAWSExternalID :one
SELECT aws_external_id FROM accounts WHERE id = @id;

-- name: ListCloudTargets :many
-- Those of these endpoints that are in a cloud, deleted ones too.
SELECT id, kind, resource FROM endpoints WHERE account_id = @account_id AND id = ANY(@ids::text[]) AND kind <> 'http';
